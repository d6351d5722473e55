#pragma once

#include <fcntl.h>
#include <sys/resource.h>

#include <filesystem>
#include <vector>

#include "base/text.h"
#include "base/unique_fd.h"

namespace sprof {

// This process's open descriptors.
[[nodiscard]] inline std::vector<int> list_descriptors() {
  std::vector<int> descriptors;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", unreadable)) {
    descriptors.push_back(static_cast<int>(leading_number(entry.path().filename().native())));
  }
  // One of them was the listing's own.
  std::erase_if(descriptors, [](int fd) { return ::fcntl(fd, F_GETFD) < 0; });
  return descriptors;
}

// For a descriptor that only saves work, as do those of the job's libraries and threads. Closes it
// unless it is in the lower half of what `ulimit -n` allows. The rest is for brief use.
[[nodiscard]] inline UniqueFd keep_if_plentiful(UniqueFd fd) {
  rlimit limit{};
  const bool scarce = fd && ::getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
                      static_cast<rlim_t>(fd.get()) >= limit.rlim_cur / 2;
  return scarce ? UniqueFd() : std::move(fd);
}

inline void raise_descriptor_limit() {
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
}

}  // namespace sprof
