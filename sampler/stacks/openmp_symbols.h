#pragma once

#include "sampler/protocol/parallel_links.h"
#include "symbolizer/binary.h"

namespace sprof::sampler {

// GNU's, LLVM's or Intel's, also under the names that wheels give their copies.
[[nodiscard]] bool is_openmp_runtime(std::string_view path);

// Where a binary defines or calls the functions that start and end OpenMP teams, or hand work
// to a pool.
struct OpenMpSymbols {
  struct Entry {
    symbolizer::ElfAddress address;
    agent::ParallelCall call;
  };
  struct Import {
    symbolizer::ElfAddress slot;
    bool ends_read_only;
  };

  explicit OpenMpSymbols(symbolizer::Binary& binary);

  std::vector<Entry> entries;  // In the order of ParallelCall.
  std::vector<Import> imports;
};

}  // namespace sprof::sampler
