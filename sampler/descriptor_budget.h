#pragma once

#include <sys/resource.h>

#include "base/unique_fd.h"

namespace sprof::sampler {

// For a descriptor that only saves work, of which a job with many threads would take any number.
// Closes it unless it is in the lower half of what `ulimit -n` allows. The rest is for the
// job's libraries and its new processes.
[[nodiscard]] inline UniqueFd keep_if_plentiful(UniqueFd fd) {
  rlimit limit{};
  const bool scarce = fd && ::getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
                      static_cast<rlim_t>(fd.get()) >= limit.rlim_cur / 2;
  return scarce ? UniqueFd() : std::move(fd);
}

}  // namespace sprof::sampler
