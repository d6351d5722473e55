#include "sampler/procfs/cgroups.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"

namespace sprof::sampler {

std::vector<std::string> find_cgroups(std::string_view listing, std::string_view controller) {
  std::vector<std::string> folders;
  while (!listing.empty()) {
    std::string_view group = take_until(listing, '\n');
    take_until(group, ':');
    const std::string_view controllers = take_until(group, ':');
    if (!controllers.empty() &&
        !contains(fmt::format(",{},", controllers), fmt::format(",{},", controller))) {
      continue;
    }
    for (bool done = false; !done && group.starts_with('/'); group = directory_name(group)) {
      done = group == "/";
      folders.push_back(fmt::format("/sys/fs/cgroup/{}{}", controllers, group));
    }
  }
  return folders;
}

uint64_t value_after(std::string_view lines, std::string_view key) {
  while (!lines.empty()) {
    const std::string_view line = take_until(lines, '\n');
    if (line.starts_with(key) && line.find_first_of(" \t") == key.size())
      return leading_number(trim(line.substr(key.size())));
  }
  return 0;
}

}  // namespace sprof::sampler
