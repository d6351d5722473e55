#include "report/views/diff_rows.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sprof::report {

void DiffRows::add(Side side, const Table& table, Metric metric, Worth worth) {
  worths_[side] = worth;
  std::vector<uint32_t> path;
  table.for_each_row([&](const Row& row) {
    path.resize(std::min<size_t>(path.size(), row.indent));
    // Labels lack the directories that differ between two checkouts.
    const std::string& label = row.label.empty() ? row.name : row.label;
    const uint32_t identity = intern(row.identity.empty() ? label : row.identity);
    const uint32_t node = labels_.child_of(path.empty() ? 0 : path.back(), identity);
    if (node == pairs_.size())
      pairs_.push_back({row.identity.empty() ? intern(row.name) : identity});
    path.push_back(node);

    // A chain of calls has the same amounts all along, and holds them once.
    uint32_t& held = pairs_[node].amounts[side];
    const Amounts sum{amounts_[held].self + row.self.of(metric),
                      amounts_[held].total + row.total.of(metric)};
    if (sum != amounts_.back()) amounts_.push_back(sum);
    held = static_cast<uint32_t>(amounts_.size() - 1);
  });
}

void DiffRows::sort() {
  const auto size_of = [&](uint32_t node) {
    const Amounts& before = amounts_[pairs_[node].amounts[kBefore]];
    const Amounts& after = amounts_[pairs_[node].amounts[kAfter]];
    const auto distance = [&](uint64_t Amounts::*amount) {
      return std::abs(static_cast<double>(after.*amount) * worths_[kAfter].value -
                      static_cast<double>(before.*amount) * worths_[kBefore].value);
    };
    return std::pair(distance(&Amounts::self), distance(&Amounts::total));
  };
  order_.resize(pairs_.size() - 1);
  std::iota(order_.begin(), order_.end(), 1);
  std::ranges::stable_sort(order_, std::greater(), size_of);
}

DiffRow DiffRows::operator[](size_t index) const {
  constexpr size_t kMostAncestors = 6;
  const uint32_t node = order_[index];
  DiffRow row{texts_[pairs_[node].name], texts_[labels_[node].frame], "",
              change_at(node, &Amounts::self), change_at(node, &Amounts::total)};
  uint32_t above = labels_[node].parent;
  for (size_t i = 0; i < kMostAncestors && above != 0; ++i, above = labels_[above].parent) {
    row.inside += (i == 0 ? "" : " < ") + texts_[labels_[above].frame];
  }
  return row;
}

Change DiffRows::change_of(uint64_t before, uint64_t after) const {
  // A table has hundreds of rows, and two standard errors would mark one in twenty.
  constexpr double kStandardErrors = 3;
  const auto first = static_cast<double>(before);
  const auto second = static_cast<double>(after);
  return {first * worths_[kBefore].value, second * worths_[kAfter].value,
          kStandardErrors *
              std::sqrt(first * worths_[kBefore].variance + second * worths_[kAfter].variance)};
}

Change DiffRows::change_at(uint32_t node, uint64_t Amounts::*amount) const {
  const auto [before, after] = pairs_[node].amounts;
  return change_of(amounts_[before].*amount, amounts_[after].*amount);
}

uint32_t DiffRows::intern(const std::string& text) {
  const auto [entry, added] = text_index_.try_emplace(text, texts_.size());
  if (added) texts_.push_back(text);
  return entry->second;
}

}  // namespace sprof::report
