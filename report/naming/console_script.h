#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sprof::report {

// If `text` is only the stub that an installer writes for a project's command: the package that it
// runs, which is empty if the stub looks that up. Nothing for any other script.
[[nodiscard]] std::optional<std::string> package_of_console_script(std::string_view text);

}  // namespace sprof::report
