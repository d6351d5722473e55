#pragma once

#include "recording/inputs.h"

namespace sprof::recording {

// The fewest whole segments at the end of a file with one recording that take up `least_size`
// bytes. The time to find them does not depend on the file's size. They read as a recording whose
// header is damaged, unless they are all of it, in which case the offset is zero.
[[nodiscard]] Input find_last_segments(const std::string& path, uint64_t least_size);

}  // namespace sprof::recording
