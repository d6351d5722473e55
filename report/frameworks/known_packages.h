// Installed packages that start other people's code, and so are never taken for the user's own.
#pragma once

#include <cstdint>
#include <string_view>

namespace sprof::report {

enum class PackageKind : uint8_t {
  kUnknown,
  kTool,       // It has an entry point of its own, as launchers, test runners and frameworks do.
  kGoBetween,  // It stands between a project's entry point and its main function.
};

// By the name under which it is imported.
[[nodiscard]] PackageKind kind_of_package(std::string_view name);

}  // namespace sprof::report
