#pragma once

#include <map>

#include "symbolizer/instructions_x86_64.h"
#include "symbolizer/unwind_rules.h"

namespace sprof::symbolizer {

// Works out the unwind rules of code that has no tables. It follows the instructions to a return,
// where the rule is known, and then undoes their effects one by one. Nothing on the stack is
// consulted, so what earlier calls left there cannot mislead it.
class CodeFollower {
 public:
  // The rule before the instruction at `pc` runs; unknown if no path leads to a return.
  // `after_call` says that `pc` is a return address, where a function may also have ended.
  [[nodiscard]] UnwindRule rule_at(uint64_t pc, bool after_call, const CodeReader& code);

  // How many rules it remembers. Each search leaves those of its whole path.
  [[nodiscard]] size_t size() const { return ranges_.size(); }

 private:
  class Search;

  struct Range {
    uint64_t end;
    UnwindRule rule;
  };

  UnwindRule find(uint64_t pc, const CodeReader& code);
  bool is_followed_by_its_caller(uint64_t callee, const UnwindRule& after, const CodeReader& code);
  [[nodiscard]] const UnwindRule* known(uint64_t address) const;
  void remember(uint64_t start, uint64_t end, const UnwindRule& rule);

  std::map<uint64_t, Range> ranges_;  // By start.
  int nesting_ = 0;
};

}  // namespace sprof::symbolizer
