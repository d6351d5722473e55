#include "report/diff/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/units.h"
#include "report/naming.h"

namespace sprof::report {
namespace {

// A table has hundreds of rows, and two standard errors would mark one in twenty.
constexpr double kStandardErrors = 3;

// What one sample weighs.
double grain_of(const Table& table, const Selection& selection) {
  const auto period_ns = static_cast<double>(sampling_period_ns(selection.profile()));
  if (selection.metric() == Metric::kGpu) return table.view == "by-kernel" ? 0 : period_ns / 2;
  if (selection.metric() != Metric::kEvent) return period_ns;
  uint64_t samples = 0;
  for (const recording::Summary& summary : selection.profile().recordings)
    samples += summary.statistics.samples;
  return std::max(1.0, ratio(selection.unfiltered_total().events, samples));
}

class Comparer {
 public:
  explicit Comparer(Diff& diff) : diff_(diff) {}

  // Until finish(), `noise` holds a variance.
  void add(const Table& table, const DiffSide& side, double Change::*value) {
    const Metric metric = side.selection.metric();
    const double scale = side.scale * (metric == Metric::kEvent ? 1 : 1e-9);
    const double grain = grain_of(table, side.selection);
    const auto count = [&](Change& change, const Weights& weights) {
      const auto weight = static_cast<double>(weights.of(metric));
      change.*value += weight * scale;
      const double inflation =
          std::max(1.0, ratio(table.total.of(metric), table.total.sampled(metric)));
      change.noise += weight * grain * inflation * scale * scale;
    };
    count(diff_.total, table.total);
    std::vector<size_t> path;
    for (const Row& row : table.rows) {
      path.resize(std::min<size_t>(path.size(), row.indent));
      // Labels lack the directories that differ between two checkouts.
      const std::string& label = row.label.empty() ? row.name : row.label;
      const std::string& identity = row.identity.empty() ? label : row.identity;
      const std::string parent = path.empty() ? "" : std::to_string(path.back());
      const auto [place, added] =
          places_.try_emplace(fmt::format("{} {}", parent, identity), diff_.rows.size());
      if (added) {
        diff_.rows.push_back(
            {row.identity.empty() ? row.name : identity, identity, describe_ancestors(path)});
      }
      count(diff_.rows[place->second].self, row.self);
      count(diff_.rows[place->second].total, row.total);
      path.push_back(place->second);
    }
  }

  void finish() {
    const auto settle = [](Change& change) {
      change.noise = kStandardErrors * std::sqrt(change.noise);
    };
    settle(diff_.total);
    for (DiffRow& row : diff_.rows) {
      settle(row.self);
      settle(row.total);
    }
    std::ranges::stable_sort(diff_.rows, std::greater(), [](const DiffRow& row) {
      return std::pair(std::abs(row.self.difference()), std::abs(row.total.difference()));
    });
  }

 private:
  [[nodiscard]] std::string describe_ancestors(const std::vector<size_t>& path) const {
    constexpr size_t kMostAncestors = 6;
    std::string text;
    for (size_t i = 1; i <= std::min(path.size(), kMostAncestors); ++i) {
      text += (i == 1 ? "" : " < ") + diff_.rows[path[path.size() - i]].label;
    }
    return text;
  }

  Diff& diff_;
  std::unordered_map<std::string, size_t> places_;
};

}  // namespace

Diff compare(const Table& before_table, const DiffSide& before, const Table& after_table,
             const DiffSide& after) {
  const Metric metric = after.selection.metric();
  Diff diff{after_table.view, after_table.heading, metric_name(metric, after.selection.profile())};
  diff.counts_events = metric == Metric::kEvent;
  Comparer comparer(diff);
  comparer.add(after_table, after, &Change::after);
  comparer.add(before_table, before, &Change::before);
  comparer.finish();
  return diff;
}

std::vector<std::string> list_regressions(const Diff& diff, double share) {
  std::vector<std::string> regressions;
  const auto check = [&](const std::string& name, const Change& change) {
    if (!change.is_significant() || change.difference() <= share * diff.total.before) return;
    regressions.push_back(fmt::format("{} grew by {:.1f}% of the total before", name,
                                      100 * change.difference() / diff.total.before));
  };
  check("the total", diff.total);
  for (const DiffRow& row : diff.rows) check(row.label, row.self);
  return regressions;
}

}  // namespace sprof::report
