#pragma once

#include <re2/set.h>

#include <vector>

#include "report/frameworks/known_code.h"

namespace sprof::report {

// Finds the rows of a table that fit a function, in a time that does not grow with their number.
class CodeMatcher {
 public:
  // `rows` outlive this object.
  explicit CodeMatcher(std::span<const KnownCode> rows);

  // In the table's order.
  [[nodiscard]] std::vector<const KnownCode*> rows_for(const Function& function) const;

 private:
  // The patterns in one column.
  class Column {
   public:
    Column(std::span<const KnownCode> rows, const char* KnownCode::*pattern);
    // By row. One without a pattern has false.
    [[nodiscard]] std::vector<bool> found_in(const std::string& text) const;

   private:
    RE2::Set patterns_;
    std::vector<size_t> row_numbers_;  // By pattern.
    size_t row_count_;
  };

  std::span<const KnownCode> rows_;
  Column places_;
  Column names_;
  Column exceptions_;
};

}  // namespace sprof::report
