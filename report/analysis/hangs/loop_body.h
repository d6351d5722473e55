#pragma once

#include "report/analysis/hangs/stall_log.h"
#include "report/naming/source_text.h"

namespace sprof::report {

// Root first, less those that a forked child has from its parent.
[[nodiscard]] std::vector<uint32_t> own_python_frames(const Profile& profile, uint32_t stack);

// The outermost `for` or `while` of its function that holds this line, or is it. Zero if there is
// none. Lines count from 1.
[[nodiscard]] uint32_t find_loop_header(const std::vector<std::string>& lines, uint32_t line);

// The code that one thread's steps run.
class LoopBody {
 public:
  LoopBody(const Profile& profile, const ThreadLog& log);

  // Whether that stack is in the loop of the steps, if only on a branch that none of them took.
  [[nodiscard]] bool holds(uint32_t stack, SourceText& source) const;
  // Whether typical steps spend most of their time under that function.
  [[nodiscard]] bool is_mostly_in(uint32_t function) const;

 private:
  struct Use {
    uint32_t first_line = ~0U;
    uint32_t last_line = 0;
    uint64_t typical_ns = 0;
  };

  const Profile& profile_;
  IntMap<Use> functions_;
  std::vector<bool> frames_;
  uint64_t typical_ns_ = 0;
};

}  // namespace sprof::report
