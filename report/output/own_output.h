// Tells a report that sprof wrote earlier from any other file.
#pragma once

#include <cstddef>
#include <string_view>

#include "base/bytes.h"

namespace sprof::report {

// Enough to get past the longest title.
constexpr size_t kTellingSize = 4 * kMiB;

// `start` is the file's first kTellingSize bytes. Folded stacks have no heading, so unless the
// file's name says that it holds them, one of the frames must look like code.
[[nodiscard]] bool is_own_output(std::string_view start, bool is_named_folded);

}  // namespace sprof::report
