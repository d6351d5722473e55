#include "report/naming/console_script.h"

#include <re2/re2.h>

#include "base/text.h"

namespace sprof::report {

std::optional<std::string> package_of_console_script(std::string_view text) {
  if (contains(text, "\n# EASY-INSTALL-ENTRY-SCRIPT")) return "";
  static const RE2 kImport(R"(from (\w+)[\w.]* import \w+)");
  // The quotes hide a shell's line from Python, where the interpreter's path is too long for #!.
  static const RE2 kBoilerplate(
      R"(|#.*|'''exec'.*|' '''|import (re|sys)|if __name__ == .*|((el)?if )?sys\.argv\[0\].*|)"
      R"(sys\.exit\([\w.]+\(\)\))");
  std::optional<std::string> package;
  while (!text.empty()) {
    const std::string line(trim(take_until(text, '\n')));
    if (RE2::FullMatch(line, kBoilerplate)) continue;
    if (package || !RE2::FullMatch(line, kImport, &package.emplace())) return std::nullopt;
  }
  return package;
}

}  // namespace sprof::report
