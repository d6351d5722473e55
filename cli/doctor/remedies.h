// The ways to grant a permission, in the words of each place.
#pragma once

#include <string>
#include <vector>

#include "cli/doctor/check.h"

namespace sprof::cli::doctor {

[[nodiscard]] Place detect_place();

// For settings such as "kernel.kptr_restrict=0", which a container shares with its host.
[[nodiscard]] Remedy set_sysctl(const std::string& settings);

// A container gets the capabilities. On a host, `host` is the way.
[[nodiscard]] Remedy add_capabilities(const std::vector<std::string>& names, std::string host);

[[nodiscard]] Remedy leave_sandbox();

// The value of a setting such as "kernel/kptr_restrict", or `otherwise` if there is none.
[[nodiscard]] int read_sysctl(const std::string& name, int otherwise = 0);

}  // namespace sprof::cli::doctor
