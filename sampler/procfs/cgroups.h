#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sprof::sampler {

// The folders of a process's cgroups of either version that may have `controller`, each before its
// ancestors, on any of which a limit may be set. In a container the top one is the container's own.
// `listing` is the text of its /proc/PID/cgroup.
[[nodiscard]] std::vector<std::string> find_cgroups(std::string_view listing,
                                                    std::string_view controller);

// The number after `key`, in lines that each begin with one. Zero if none has it.
[[nodiscard]] uint64_t value_after(std::string_view lines, std::string_view key);

}  // namespace sprof::sampler
