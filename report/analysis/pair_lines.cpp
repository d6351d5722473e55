#include "report/analysis/pair_lines.h"

#include <algorithm>
#include <optional>
#include <set>
#include <tuple>
#include <unordered_map>

#include "base/text.h"

namespace sprof::report {
namespace {

using Numbers = std::vector<uint32_t>;

std::set<uint32_t> partners_in(const LinePairs& pairs) {
  std::set<uint32_t> partners;
  for (const auto& [from, to] : pairs) partners.insert(to);
  return partners;
}

// What it calls for over half its time, or else nothing.
std::string_view main_call(const SeenLine& line, SeenLine::Depth depth) {
  for (const auto& [name, share] : line.calls[depth]) {
    if (share > 0.5) return name;
  }
  return {};
}

// Whether a good part of their time goes the same way, which may be into no call at all.
bool call_alike(const SeenLine& one, const SeenLine& other) {
  constexpr double kLeastOverlap = 0.25;
  double overlap = 0;
  for (const auto& [name, share] : one.calls[SeenLine::kDirect]) {
    const auto same = other.calls[SeenLine::kDirect].find(name);
    if (same != other.calls[SeenLine::kDirect].end()) overlap += std::min(share, same->second);
  }
  return overlap >= kLeastOverlap;
}

void pair_by_call(const SeenLines& before, const SeenLines& after, SeenLine::Depth depth,
                  bool only_common, LinePairs& pairs) {
  const std::set<uint32_t> taken = partners_in(pairs);
  std::map<std::string_view, std::pair<Numbers, Numbers>> groups;
  for (const auto& [number, line] : before) {
    if (!pairs.contains(number) && (line.is_common || !only_common))
      groups[main_call(line, depth)].first.push_back(number);
  }
  for (const auto& [number, line] : after) {
    if (!taken.contains(number) && (line.is_common || !only_common))
      groups[main_call(line, depth)].second.push_back(number);
  }
  for (const auto& [call, group] : groups) {
    const auto& [from, to] = group;
    if (call.empty() || from.size() != to.size()) continue;
    for (size_t i = 0; i < from.size(); ++i) pairs[from[i]] = to[i];
  }
}

// The lines between two pairs, or after the last.
struct Gap {
  uint32_t before_from = 0;
  uint32_t after_from = 0;
  uint32_t before_to = ~0U;
  uint32_t after_to = ~0U;

  [[nodiscard]] int64_t shift() const { return int64_t{after_from} - before_from; }
  [[nodiscard]] bool ends_with_shift(int64_t lines) const {
    return before_to != ~0U && int64_t{after_to} - before_to == lines;
  }
  [[nodiscard]] bool is_as_long() const { return ends_with_shift(shift()); }
};

Numbers common_between(const SeenLines& lines, uint32_t from, uint32_t to) {
  Numbers numbers;
  for (auto line = lines.upper_bound(from); line != lines.end() && line->first < to; ++line) {
    if (line->second.is_common) numbers.push_back(line->first);
  }
  return numbers;
}

// How far the lines in it have moved, if that can be told.
std::optional<int64_t> find_shift(const SeenLines& before, const SeenLines& after, const Gap& gap) {
  if (gap.is_as_long()) return gap.shift();
  const Numbers from = common_between(before, gap.before_from, gap.before_to);
  const Numbers to = common_between(after, gap.after_from, gap.after_to);
  if (from.empty() || from.size() != to.size()) return std::nullopt;
  const int64_t shift = int64_t{to[0]} - from[0];
  for (size_t i = 0; i < from.size(); ++i) {
    if (int64_t{to[i]} - from[i] != shift || !call_alike(before.at(from[i]), after.at(to[i])))
      return std::nullopt;
  }
  // One line has no spacing to go by, so it must have kept its distance from a pair.
  if (from.size() == 1 && shift != gap.shift() && !gap.ends_with_shift(shift)) return std::nullopt;
  return shift;
}

}  // namespace

LinePairs pair_by_text(const std::vector<std::string>& before,
                       const std::vector<std::string>& after) {
  struct Places {
    std::array<uint32_t, 2> count{};
    std::array<uint32_t, 2> last{};
  };
  std::unordered_map<std::string_view, Places> by_text;
  for (size_t side = 0; side < 2; ++side) {
    uint32_t number = 0;
    for (const std::string& line : side == 0 ? before : after) {
      Places& places = by_text[trim(line)];
      ++places.count[side];
      places.last[side] = ++number;
    }
  }
  LinePairs pairs;
  for (const auto& [text, places] : by_text) {
    if (!text.empty() && places.count[0] == 1 && places.count[1] == 1)
      pairs[places.last[0]] = places.last[1];
  }

  std::set<uint32_t> taken = partners_in(pairs);
  const auto add = [&](size_t from, size_t to) {
    return from - 1 < before.size() && to - 1 < after.size() && !pairs.contains(from) &&
           trim(before[from - 1]) == trim(after[to - 1]) && taken.insert(to).second &&
           pairs.emplace(from, to).second;
  };
  LinePairs starts = pairs;
  starts[0] = 0;
  starts[before.size() + 1] = after.size() + 1;
  for (const int direction : {1, -1}) {
    for (const auto& [from, to] : starts) {
      int64_t distance = direction;
      while (add(from + distance, to + distance)) distance += direction;
    }
  }
  return pairs;
}

void pair_by_calls(const SeenLines& before, const SeenLines& after, LinePairs& pairs) {
  for (const SeenLine::Depth depth : {SeenLine::kTelling, SeenLine::kDirect}) {
    // A line that only one run happened to see must not upset the order of the others.
    for (const bool only_common : {true, false})
      pair_by_call(before, after, depth, only_common, pairs);
  }
}

void pair_by_place(const SeenLines& before, const SeenLines& after, LinePairs& pairs) {
  std::set<uint32_t> taken = partners_in(pairs);
  LinePairs found;
  for (auto pair = pairs.begin(); pair != pairs.end(); ++pair) {
    Gap gap{pair->first, pair->second};
    if (std::next(pair) != pairs.end()) std::tie(gap.before_to, gap.after_to) = *std::next(pair);
    const std::optional<int64_t> shift = find_shift(before, after, gap);
    if (!shift) continue;
    for (auto line = before.upper_bound(gap.before_from);
         line != before.end() && line->first < gap.before_to; ++line) {
      const auto to = static_cast<uint32_t>(line->first + *shift);
      const auto partner = after.find(to);
      if (partner == after.end()) continue;
      if ((gap.is_as_long() || call_alike(line->second, partner->second)) &&
          taken.insert(to).second)
        found[line->first] = to;
    }
  }
  pairs.merge(found);
}

}  // namespace sprof::report
