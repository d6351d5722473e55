#pragma once

#include "report/model/profile.h"

namespace sprof::report {

// Tells the waits that would drown the rest of a table of wall time: those of a Python job's
// further threads and multiprocessing children, while they are in none of the user's code.
class IdleHelpers {
 public:
  // `profile` outlives this object.
  explicit IdleHelpers(const Profile& profile);

  // For a thread that is blocked at that stack.
  [[nodiscard]] bool is_idle(uint32_t thread, uint32_t stack) const;
  // A forked child still has its parent's frames, which do not count.
  [[nodiscard]] bool is_in_users_code(uint32_t stack) const { return in_users_code_[stack]; }

 private:
  const Profile& profile_;
  // By stack.
  std::vector<bool> in_users_code_;
  std::vector<bool> in_child_;
};

}  // namespace sprof::report
