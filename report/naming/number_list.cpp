#include "report/naming/number_list.h"

#include <fmt/format.h>

#include <vector>

namespace sprof::report {

std::string list_numbers(const std::set<uint64_t>& numbers) {
  std::vector<std::string> runs;
  for (auto first = numbers.begin(); first != numbers.end();) {
    auto last = first;
    while (std::next(last) != numbers.end() && *std::next(last) == *last + 1) ++last;
    runs.push_back(first == last ? std::to_string(*first) : fmt::format("{}-{}", *first, *last));
    first = std::next(last);
  }
  return fmt::format("{}", fmt::join(runs, ", "));
}

}  // namespace sprof::report
