// What reports know of frameworks and libraries by name, as rows.
#pragma once

#include <span>

#include "report/frameworks/code_roles.h"

namespace sprof::report {

enum class Code : uint8_t { kPython, kNative, kOperator, kGpuKernel };

// Of the rows that fit a function, the first with a phase gives that, and the first with an
// activity gives that. Tags and traits add up.
struct KnownCode {
  Code code;
  // RE2 patterns, of which any may be left out.
  const char* place = nullptr;  // Found in a source file's path, or in a library's name.
  const char* name = nullptr;
  const char* unless = nullptr;  // Not found in the name.
  CodeRole role{};
};

[[nodiscard]] std::span<const KnownCode> known_code();

// Code that runs only inside its row's phase or, if the row has none, inside an operator. Where it
// is met outside, known_code() has fallen behind PyTorch.
[[nodiscard]] std::span<const KnownCode> telltale_code();

}  // namespace sprof::report
