#pragma once

#include <utility>

#include "report/views/table.h"

namespace sprof::report {

// Self and total weights for keys that are small integers.
class Tally {
 public:
  explicit Tally(size_t key_count) : self_(key_count), total_(key_count), last_stack_(key_count) {}

  // Starts a stack, whose self weight goes to `key`.
  void begin_stack(uint32_t key, const Weights& weights) {
    ++stack_;
    weights_ = weights;
    self_[key] += weights;
    passes_through(key);
  }

  // However often the stack passes through a key, it counts once in that key's total.
  void passes_through(uint32_t key) {
    if (std::exchange(last_stack_[key], stack_) != stack_) total_[key] += weights_;
  }

  // A sorted row for each key that was met. `describe` makes a row from a key.
  template <typename Describe>
  [[nodiscard]] std::vector<Row> rows(Metric metric, Describe describe) const {
    std::vector<Row> rows;
    for (uint32_t key = 0; key < total_.size(); ++key) {
      if (!total_[key].counts_for(metric)) continue;
      Row& row = rows.emplace_back(describe(key));
      row.self = self_[key];
      row.total = total_[key];
    }
    sort_rows(rows, metric);
    return rows;
  }

 private:
  std::vector<Weights> self_;
  std::vector<Weights> total_;
  std::vector<uint32_t> last_stack_;
  uint32_t stack_ = 0;
  Weights weights_;
};

}  // namespace sprof::report
