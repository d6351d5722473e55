#include "report/frameworks/aten_names.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "base/text.h"
#include "embedded/aten_operators.h"

namespace sprof::report {

AtenNames::AtenNames(std::string_view table) {
  while (!table.empty()) {
    std::string_view line = take_until(table, '\n');
    if (line.starts_with('#')) continue;
    const std::string_view name = take_word(line);
    operators_.insert(name);
    while (!line.empty()) {
      const std::string_view overload = take_word(line);
      overloads_.insert(overload);
      by_symbol_[overload == "-" ? std::string(name) : fmt::format("{}_{}", name, overload)] = name;
    }
  }
}

std::string AtenNames::operator_of(std::string_view symbol) const {
  const auto known = by_symbol_.find(std::string(symbol));
  return fmt::format("aten::{}", known != by_symbol_.end() ? known->second : guess(symbol));
}

std::string_view AtenNames::guess(std::string_view symbol) const {
  // Overloads are mostly named after a type, or after the argument that takes the result.
  static const RE2 kUsualOverload("^(.+?)_(?:[A-Z][a-z].*|out|grad_input)$");
  if (re2::StringPiece name;
      RE2::PartialMatch({symbol.data(), symbol.size()}, kUsualOverload, &name)) {
    symbol = symbol.substr(0, name.size());
  }
  if (operators_.count(symbol) != 0) return symbol;
  // An old operator may have gained an overload that is named as another operator's is.
  for (size_t end = symbol.size(); end-- > 1;) {
    if (symbol[end] == '_' && operators_.count(symbol.substr(0, end)) != 0 &&
        overloads_.count(symbol.substr(end + 1)) != 0) {
      return symbol.substr(0, end);
    }
  }
  return symbol;
}

std::string operator_name(std::string_view symbol) {
  static const AtenNames kNames(embedded::kAtenOperators);
  return kNames.operator_of(symbol);
}

}  // namespace sprof::report
