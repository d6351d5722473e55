#pragma once

#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

namespace sprof::report {

// PyTorch's symbols join an operator's name to its overload's with an underscore, of which either
// may have more. This tells them apart again.
class AtenNames {
 public:
  // `table` is as aten_operators.txt, and outlives this object.
  explicit AtenNames(std::string_view table);

  // `add_Tensor` gives `aten::add`. For a symbol that the table lacks, it is a guess.
  [[nodiscard]] std::string operator_of(std::string_view symbol) const;

 private:
  [[nodiscard]] std::string_view guess(std::string_view symbol) const;

  std::unordered_map<std::string, std::string_view> by_symbol_;
  std::set<std::string_view> operators_;
  std::set<std::string_view> overloads_;
};

// By the table that is built in.
[[nodiscard]] std::string operator_name(std::string_view symbol);

}  // namespace sprof::report
