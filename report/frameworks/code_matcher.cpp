#include "report/frameworks/code_matcher.h"

#include "base/error.h"

namespace sprof::report {
namespace {

std::optional<Code> code_of(const Function& function) {
  if (function.kind == FunctionKind::kPython) return Code::kPython;
  if (function.kind == FunctionKind::kOperator) return Code::kOperator;
  if (function.kind == FunctionKind::kGpuKernel) return Code::kGpuKernel;
  if (function.kind == FunctionKind::kKernel || !function.is_code()) return std::nullopt;
  return Code::kNative;
}

}  // namespace

CodeMatcher::Column::Column(std::span<const KnownCode> rows, const char* KnownCode::*pattern)
    : patterns_(RE2::Latin1, RE2::UNANCHORED), row_count_(rows.size()) {
  for (size_t number = 0; number < rows.size(); ++number) {
    if (rows[number].*pattern == nullptr) continue;
    std::string error;
    if (patterns_.Add(rows[number].*pattern, &error) < 0) throw Error("known code: {}", error);
    row_numbers_.push_back(number);
  }
  if (!patterns_.Compile()) throw Error("known code: there are too many patterns");
}

std::vector<bool> CodeMatcher::Column::found_in(const std::string& text) const {
  std::vector<int> matches;
  patterns_.Match(text, &matches);
  std::vector<bool> found(row_count_);
  for (const int match : matches) found[row_numbers_[match]] = true;
  return found;
}

CodeMatcher::CodeMatcher(std::span<const KnownCode> rows)
    : rows_(rows),
      places_(rows, &KnownCode::place),
      names_(rows, &KnownCode::name),
      exceptions_(rows, &KnownCode::unless) {}

std::vector<const KnownCode*> CodeMatcher::rows_for(const Function& function) const {
  const std::optional<Code> code = code_of(function);
  const std::string& name = code == Code::kOperator ? function.operator_name : function.name;
  const std::vector<bool> is_placed =
      places_.found_in(code == Code::kPython ? function.file : function.library);
  const std::vector<bool> is_named = names_.found_in(name);
  const std::vector<bool> is_excepted = exceptions_.found_in(name);
  std::vector<const KnownCode*> fitting;
  for (size_t number = 0; number < rows_.size(); ++number) {
    const KnownCode& row = rows_[number];
    if (row.code == code && (row.place == nullptr || is_placed[number]) &&
        (row.name == nullptr || is_named[number]) && !is_excepted[number]) {
      fitting.push_back(&row);
    }
  }
  return fitting;
}

}  // namespace sprof::report
