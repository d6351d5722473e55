#include "report/steps/beats.h"

#include <algorithm>
#include <map>
#include <span>

namespace sprof::report {
namespace {

using recording::MarkKind;

// A critic may take this many steps for each of its generator's.
constexpr uint64_t kMostInnerSteps = 10;
// Each level costs a pass over the marks.
constexpr size_t kMostDepth = 256;

struct Tally {
  uint64_t count = 0;
  uint64_t ns = 0;  // From each of its marks to the next of any source.
  uint32_t first = 0;
  // Marks of other sources: since its last, and the fewest and most between two of its own.
  size_t next = 0;
  size_t least_gap = SIZE_MAX;
  size_t most_gap = 0;

  void add_gap(size_t until, bool is_inner) {
    most_gap = std::max(most_gap, until - next);
    if (is_inner) least_gap = std::min(least_gap, until - next);
    next = until + 1;
  }
  [[nodiscard]] bool is_even() const { return most_gap == least_gap; }
};

bool are_about_equal(uint64_t one, uint64_t other) {
  return std::max(one, other) - std::min(one, other) <= 1 + one / 50;
}

class BeatFinder {
 public:
  BeatFinder(const ProcessMarks& process, MarkKind kind) : process_(process), kind_(kind) {
    for (const Mark& mark : process.marks) {
      if (process.source_of(mark).kind == MarkKind::kBatch && !mark.is_skipped)
        batches_ += mark.count;
    }
  }

  // One source sets the beat. Where it falls silent, as when the next fold has another optimizer,
  // the others take over.
  void search(std::span<const uint32_t> indexes, size_t depth) {
    const std::optional<uint16_t> source = depth < kMostDepth ? choose(indexes) : std::nullopt;
    if (!source) return;
    std::vector<uint32_t> gaps = {0};
    for (const uint32_t index : indexes) {
      if (process_.marks[index].source == *source) {
        gaps.push_back(0);
      } else {
        ++gaps.back();
      }
    }
    std::vector<uint32_t> inner(gaps.begin() + 1, gaps.end() - 1);
    const auto middle = inner.begin() + std::ssize(inner) / 2;
    std::ranges::nth_element(inner, middle);
    const uint64_t usual = inner.empty() ? 0 : *middle;

    for (const uint32_t gap : gaps) {
      if (gap > 2 * usual) search(indexes.first(gap), depth + 1);
      if (gap == indexes.size()) break;
      beats.push_back(indexes[gap]);
      indexes = indexes.subspan(gap + 1);
    }
  }

  std::vector<uint32_t> beats;

 private:
  [[nodiscard]] std::optional<uint16_t> choose(std::span<const uint32_t> indexes) const {
    std::map<uint16_t, Tally> tallies;
    for (size_t i = 0; i < indexes.size(); ++i) {
      const Mark& mark = process_.marks[indexes[i]];
      const auto [entry, is_new] = tallies.try_emplace(mark.source, Tally{.first = indexes[i]});
      Tally& tally = entry->second;
      tally.add_gap(i, !is_new);
      if (!mark.is_skipped) tally.count += mark.count;
      if (i + 1 < indexes.size()) tally.ns += process_.marks[indexes[i + 1]].time_ns - mark.time_ns;
    }
    uint64_t most = 0;
    for (auto& [source, tally] : tallies) {
      tally.add_gap(indexes.size(), false);
      most = std::max(most, tally.count);
    }
    // An iterator may be made for one batch.
    const uint64_t least =
        kind_ == MarkKind::kStep || (kind_ == MarkKind::kBatch && most < 2) ? 1 : 2;
    std::erase_if(tallies, [&](const auto& each) {
      return each.second.count < least ||
             (kind_ == MarkKind::kOptimizer && each.second.count * kMostInnerSteps < most);
    });
    if (tallies.empty()) return std::nullopt;

    const uint64_t count = choose_count(tallies);
    std::erase_if(tallies,
                  [&](const auto& each) { return !are_about_equal(count, each.second.count); });
    // An optimizer's mark ends a step, and the others begin one.
    const auto first_of = [](const auto& each) { return each.second.first; };
    return (kind_ == MarkKind::kOptimizer ? std::ranges::max_element(tallies, {}, first_of)
                                          : std::ranges::min_element(tallies, {}, first_of))
        ->first;
  }

  [[nodiscard]] uint64_t choose_count(const std::map<uint16_t, Tally>& tallies) const {
    const auto best = [&](auto merit) {
      return std::ranges::max_element(tallies, {},
                                      [&](const auto& each) { return merit(each.second); })
          ->second.count;
    };
    if (kind_ >= MarkKind::kLabel) {
      // The longest may miss turns of the loop, as does one of several heads, or a loss that is
      // made anew in each and so changes its address. What comes in every turn is then better.
      const Tally& longest = std::ranges::max_element(tallies, {}, [](const auto& each) {
                               return each.second.ns;
                             })->second;
      return best([&](const Tally& tally) {
        return std::pair(!longest.is_even() && tally.is_even() && tally.count > longest.count,
                         tally.ns);
      });
    }
    if (kind_ != MarkKind::kOptimizer) return best([](const Tally& tally) { return tally.count; });
    return best([&](const Tally& tally) {
      return std::pair(are_about_equal(batches_, tally.count), ~tally.count);
    });
  }

  const ProcessMarks& process_;
  MarkKind kind_;
  uint64_t batches_ = 0;
};

// Where a model is trained without an optimizer, its calls without gradients are no steps.
void drop_evaluation(const ProcessMarks& process, std::vector<uint32_t>& indexes) {
  const auto is_without = [&](uint32_t index) {
    return process.source_of(process.marks[index]).without_gradients;
  };
  std::vector<uint32_t> with = indexes;
  std::erase_if(with, is_without);
  const auto length_of = [&](const std::vector<uint32_t>& some) {
    return process.marks[some.back()].time_ns - process.marks[some.front()].time_ns;
  };
  if (with.size() > 2 && 2 * length_of(with) > length_of(indexes)) indexes = std::move(with);
}

}  // namespace

std::vector<uint32_t> find_beats(const ProcessMarks& process, MarkKind kind) {
  std::vector<uint32_t> indexes;
  for (uint32_t index = 0; index < process.marks.size(); ++index) {
    if (process.source_of(process.marks[index]).kind == kind) indexes.push_back(index);
  }
  if (kind == MarkKind::kModule) drop_evaluation(process, indexes);
  BeatFinder finder(process, kind);
  finder.search(indexes, 0);
  return std::move(finder.beats);
}

}  // namespace sprof::report
