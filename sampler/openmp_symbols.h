#pragma once

#include "sampler/agent/parallel_links.h"
#include "symbolizer/module.h"

namespace sprof::sampler {

// GNU's, LLVM's or Intel's, also under the names that wheels give their copies.
[[nodiscard]] bool is_openmp_runtime(std::string_view path);

// Where a module defines or calls the functions that open parallel regions. Addresses are the
// file's own.
struct OpenMpSymbols {
  struct Entry {
    uint64_t address;
    agent::OpenMpAbi abi;
  };
  struct Import {
    uint64_t slot;
    bool ends_read_only;
  };

  explicit OpenMpSymbols(symbolizer::Module& module);

  std::vector<Entry> entries;
  std::vector<Import> imports;
};

}  // namespace sprof::sampler
