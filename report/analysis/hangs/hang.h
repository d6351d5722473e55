// A job whose steps have stopped, with no sign that they will go on. docs/hangs.md has the rules.
#pragma once

#include "report/loading/loader.h"

namespace sprof::report {

// Processes that stand at the same stack.
struct HangGroup {
  struct Member {
    std::string rank;  // Empty if it has none.
    uint32_t pid = 0;
    std::string host;
    std::optional<uint64_t> last_step;  // That it completed.
  };
  struct Line {
    std::string label;
    std::string brief_label;
    bool is_users = false;
  };

  std::vector<Member> members{};
  std::string state{};        // Such as "blocked in a collective", "running" or "exited".
  std::vector<Line> stack{};  // Python's frames, root first.
  std::string call{};         // What the user's innermost line called, if that is known.
  std::string worker{};       // The line of a DataLoader's worker that they wait for.
  // The user's innermost line, as in a Finding.
  std::string where{};
  std::string brief_where{};
  std::string source{};
};

struct Hang {
  // Of the recording that the first group is in.
  uint64_t since_ns = 0;
  uint64_t length_ns = 0;
  std::map<uint32_t, TimeSpan> by_recording{};
  std::optional<uint64_t> after_step{};  // The last that any process completed.
  uint64_t median_step_ns = 0;
  bool goes_on = false;  // Some process still stood there when its recording was last written.
  bool has_collective = false;
  bool all_wait = false;  // For one another, or for a rank that is not in these recordings.
  bool has_first_rank = false;
  std::vector<HangGroup> groups{};  // The odd one first.
};

// Whether it is worth calling find_hang(), which reads the recordings again.
[[nodiscard]] bool may_hang(const Profile& profile);

// `options` has the steps. Its span does not apply.
[[nodiscard]] std::optional<Hang> find_hang(const std::vector<std::string>& paths,
                                            const LoadOptions& options);

}  // namespace sprof::report
