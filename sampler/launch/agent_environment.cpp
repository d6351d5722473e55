#include "sampler/launch/agent_environment.h"

#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"
#include "sampler/protocol/preload_name.h"

namespace sprof::sampler {
namespace {

constexpr std::string_view kPreloadSeparators = " :";

std::string agent_folder() {
  const std::string path = installed_path(fmt::format("x86_64/{}", agent::kAgentFileName));
  if (::access(path.c_str(), R_OK) != 0) {
    throw Error("cannot read sprof's agent {}: {}. Build or install sprof again.", path,
                errno_text(errno));
  }
  return std::string(directory_name(directory_name(path)));
}

// LD_PRELOAD has no quoting, so a folder with a separator or a dollar sign is reached through a
// link. The link stays, as the job's processes may start programs after we are gone.
std::string preloadable(const std::string& path) {
  if (path.find_first_of(kPreloadSeparators) == std::string::npos && !contains(path, "$")) {
    return path;
  }
  const std::string directory = fmt::format("/tmp/sprof-{}", ::geteuid());
  std::string link = fmt::format("{}/{:016x}", directory, hash_bytes(text_bytes(path)));
  ::mkdir(directory.c_str(), 0755);
  struct stat status {};
  const bool is_ours = ::lstat(directory.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
                       status.st_uid == ::geteuid() && (status.st_mode & 022) == 0;
  if (!is_ours || (::symlink(path.c_str(), link.c_str()) != 0 && read_link(link) != path)) {
    throw Error(
        "sprof's path {} has a space, colon or dollar sign, and no link to it can be made in {}. "
        "Install sprof under another path.",
        path, directory);
  }
  return link;
}

// Keeps the user's libraries, in front, and drops the agent of an outer sprof.
std::string extend_preload(std::string_view before, const std::string& agent) {
  std::string list;
  while (!before.empty()) {
    const std::string_view entry = before.substr(0, before.find_first_of(kPreloadSeparators));
    before.remove_prefix(std::min(before.size(), entry.size() + 1));
    if (!entry.empty() && !entry.ends_with(agent::kAgentFileName)) list.append(entry).append(":");
  }
  return list + agent;
}

}  // namespace

std::vector<std::string> agent_environment(const agent::Config& config) {
  std::vector<std::string> environment;
  std::map<std::string, std::string, std::less<>> changed = {
      {"LD_PRELOAD", ""}, {"ASAN_OPTIONS", ""}, {agent::kConfigVariable, ""}};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    std::string_view value = *entry;
    if (const auto found = changed.find(take_until(value, '=')); found != changed.end()) {
      found->second = value;
    } else {
      environment.emplace_back(*entry);
    }
  }
  changed["LD_PRELOAD"] =
      extend_preload(changed["LD_PRELOAD"],
                     fmt::format("{}/{}", preloadable(agent_folder()), agent::kPreloadedAgent));
  changed[agent::kConfigVariable] = to_hex(bytes_of(config));
  // Otherwise a program built with AddressSanitizer refuses to start under any preloaded library.
  std::string& sanitizer_options = changed["ASAN_OPTIONS"];
  sanitizer_options += sanitizer_options.empty() ? "" : ":";
  sanitizer_options += "verify_asan_link_order=0";
  for (const auto& [name, value] : changed)
    environment.push_back(fmt::format("{}={}", name, value));
  return environment;
}

}  // namespace sprof::sampler
