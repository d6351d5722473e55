#pragma once

#include <set>

#include "sampler/stacks/openmp_symbols.h"
#include "symbolizer/address_space.h"

namespace sprof::sampler {

// Keeps one agent's ParallelLinks up to date. Reading symbol tables is our work, not the job's.
class ParallelGuide {
 public:
  explicit ParallelGuide(agent::ParallelLinks& links) : links_(links) {}

  void add_binary(const symbolizer::Mapping& mapping);
  // Binaries of other generations have been unloaded.
  void complete_binaries(uint64_t generation);

  [[nodiscard]] bool is_autograd_thread(uint32_t tid) const;
  void add_autograd_thread(uint32_t tid);
  void end_thread(uint32_t tid);

 private:
  agent::ParallelLinks& links_;
  std::vector<symbolizer::Mapping> unread_;  // They wait until there is a runtime or a pool.
  uint64_t generation_ = 0;
  bool has_runtime_ = false;
  std::set<uint32_t> autograd_tids_;
};

}  // namespace sprof::sampler
