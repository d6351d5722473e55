#include <algorithm>

#include "base/text.h"
#include "cli/help/interface.h"

namespace sprof::cli::help {
namespace {

// Insertions, deletions, replacements and swaps of neighbours count one each.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector cost(from.size() + 1, std::vector<size_t>(to.size() + 1));
  for (size_t i = 0; i <= from.size(); ++i) {
    for (size_t j = 0; j <= to.size(); ++j) {
      cost[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

std::string_view without_dashes(std::string_view word) {
  return word.substr(std::min(word.size(), word.find_first_not_of('-')));
}

}  // namespace

std::string closest_word(std::string_view typed, const std::vector<std::string>& known) {
  constexpr size_t kLeastPart = 3;
  const std::string_view word = without_dashes(take_until(typed, '='));
  size_t best_distance = (word.size() + 1) / 3 + 1;
  std::string best;
  for (const std::string& candidate : known) {
    const std::string_view name = without_dashes(candidate);
    size_t distance = edit_distance(word, name);
    // As --freq is of --frequency, and --line of --by-line.
    if (word.size() >= kLeastPart && contains(name, word)) distance = std::min<size_t>(distance, 1);
    if (distance >= best_distance) continue;
    best_distance = distance;
    best = candidate;
  }
  return best;
}

}  // namespace sprof::cli::help
