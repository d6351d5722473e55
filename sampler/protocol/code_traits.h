#pragma once

#include <array>
#include <cstdint>

namespace sprof::python {

// What tells a code object from others with the same name, file and first line. Only lambdas,
// comprehensions and code without a file, such as a dataclass's methods, have such namesakes.
struct CodeTraits {
  uint64_t contents_hash = 0;    // The same in every process.
  std::array<char, 64> owner{};  // The class that has this code without a file as a method.
  uint64_t file_is_relative = 0;
};

}  // namespace sprof::python
