#pragma once

#include "sampler/jit_lines.h"
#include "sampler/proc_files.h"
#include "sampler/python/code_table.h"
#include "symbolizer/address_space.h"
#include "symbolizer/module_cache.h"
#include "symbolizer/perf_map.h"

namespace sprof::sampler {

// What one process has loaded, from one exec to the next: all that is needed to name its stacks.
class ProgramImage {
 public:
  explicit ProgramImage(int pid);
  ProgramImage(const ProgramImage&) = delete;
  ProgramImage& operator=(const ProgramImage&) = delete;

  // Finds modules and Python through /proc. With `only_missing`, what an agent has announced
  // stays. Returns the Python that it found, if any. Changes nothing if the process is gone.
  std::optional<python::Interpreter> load_from_outside(symbolizer::ModuleCache& cache,
                                                       bool only_missing);

  // Null if the process has published no name for this generated code.
  [[nodiscard]] const symbolizer::PerfMap::Entry* generated_function(uint64_t address);

  symbolizer::AddressSpace modules;
  python::CodeTable code;
  python::Interpreter interpreter;
  JitLines jit_lines;

 private:
  bool is_generated_code(uint64_t address);

  int pid_;
  uint64_t generation_ = 0;
  std::vector<std::pair<uint64_t, uint64_t>> executable_ranges_;
  uint64_t next_maps_read_ns_ = 0;
  symbolizer::PerfMap perf_map_;
  uint64_t next_perf_map_read_ns_ = 0;
};

}  // namespace sprof::sampler
