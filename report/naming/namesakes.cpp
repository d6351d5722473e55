#include "report/naming/namesakes.h"

#include <fmt/core.h>

#include <map>

namespace sprof::report {
namespace {

std::string place_of(const Function& function) {
  return function.owner.empty() ? fmt::format("line {}", function.first_line) : function.owner;
}

}  // namespace

bool may_share_its_line(const recording::Function& function) {
  return function.name != "<module>" &&
         (function.name.ends_with('>') ||
          (function.file.starts_with('<') && !function.file.starts_with("<frozen ")));
}

void tell_apart(std::span<Function* const> namesakes) {
  struct Count {
    size_t all = 0;
    size_t marked = 0;
  };
  std::map<std::string, Count> places;
  for (const Function* function : namesakes) ++places[place_of(*function)].all;
  for (Function* function : namesakes) {
    function->mark.clear();
    function->line_mark.clear();
    if (namesakes.size() == 1) return;
    function->mark = place_of(*function);
    function->line_mark = function->owner;
    Count& count = places[function->mark];
    if (count.all == 1) continue;
    const std::string number = fmt::format("#{}", ++count.marked);
    function->mark += " " + number;
    function->line_mark += (function->owner.empty() ? "" : " ") + number;
  }
}

void mark_namesakes(Profile& profile) {
  std::map<std::pair<std::string_view, std::string_view>, std::vector<Function*>> groups;
  for (Function& function : profile.functions) {
    if (function.kind != FunctionKind::kPython) continue;
    groups[{function.name, function.file}].push_back(&function);
  }
  for (const auto& [key, namesakes] : groups) tell_apart(namesakes);
}

}  // namespace sprof::report
