#pragma once

#include <ostream>

#include "report/filters/selection.h"

namespace sprof::report {

enum class FoldedUnit { kSamples, kMicroseconds };

// Lines of "root;caller;leaf COUNT", sorted bytewise. A counted event is written as its count.
void write_folded(std::ostream& out, const Selection& selection, FoldedUnit unit);

[[nodiscard]] uint64_t folded_weight_per_count(const Selection& selection, FoldedUnit unit);

// The lines whose count is not zero, in bytewise order. Only the current one is held as text.
class FoldedLines {
 public:
  FoldedLines(const Selection& selection, double weight_per_count);

  [[nodiscard]] bool at_end() const { return count_ == 0; }
  // It ends in a space.
  [[nodiscard]] const std::string& stack() const { return stack_; }
  [[nodiscard]] uint64_t count() const { return count_; }
  void advance();

 private:
  double weight_per_count_;
  std::vector<std::string> pieces_;                    // By rank.
  std::map<std::vector<uint32_t>, uint64_t> weights_;  // Of the lines to come, by their pieces.
  uint64_t weight_so_far_ = 0;
  uint64_t count_so_far_ = 0;
  std::string stack_;
  uint64_t count_ = 0;
};

}  // namespace sprof::report
