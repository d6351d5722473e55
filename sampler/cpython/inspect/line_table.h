#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace sprof::python {

// Which source line each instruction of a code object comes from.
class LineTable {
 public:
  // The instructions up to the offset `end` that follow the last run.
  struct Run {
    uint32_t end;
    uint32_t line;
  };

  static constexpr size_t kMaxRuns = 256 * 1024UL;

  LineTable() = default;
  // `table` is in the format of Python 3.`minor`. With `is_cut`, it is only the start of one.
  LineTable(uint32_t minor, std::string_view table, int32_t first_line, bool is_cut = false);

  // The line of the instruction `offset` bytes into the code; zero if the table does not reach it.
  // An instruction without a line, such as a loop's jump back, gets the last line before it.
  [[nodiscard]] uint32_t line_at(int64_t offset) const;

  [[nodiscard]] std::span<const Run> runs() const { return runs_; }

 private:
  void read_steps(std::string_view table, int64_t line, bool is_cut);
  void read_ranges(std::string_view table, int64_t line);
  void read_locations(std::string_view table, int64_t line, bool is_cut);
  void add(uint64_t end, int64_t line);

  uint32_t first_line_ = 0;
  std::vector<Run> runs_;
};

}  // namespace sprof::python
