#pragma once

#include "symbolizer/function_ranges.h"
#include "symbolizer/symbol_table.h"
#include "symbolizer/unwind_rules.h"

namespace sprof::symbolizer {

struct CodeTables {
  const ElfFile& file;
  const SymbolTable& symbols;
  const FunctionRanges& ranges;
  UnwindRules& rules;
};

// Compilers move a function's unlikely paths away, under a symbol and an unwind table of their own.
// If the code at `start` is such a part, this is where its function starts. It needs no symbols.
[[nodiscard]] std::optional<ElfAddress> owner_of_cold_part(const CodeTables& tables,
                                                           ElfAddress start);

}  // namespace sprof::symbolizer
