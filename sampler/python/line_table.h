#pragma once

#include <cstdint>
#include <string_view>

namespace sprof::python {

// The source line of the instruction `offset` bytes into a code object of Python 3.`minor`. An
// instruction without a line, such as a loop's jump back, gets the last line before it.
[[nodiscard]] uint32_t line_at(uint32_t minor, std::string_view table, int32_t first_line,
                               int64_t offset);

}  // namespace sprof::python
