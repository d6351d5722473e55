// CPU time that threads burn while they wait for work or for one another.
#pragma once

#include "report/analysis/evidence.h"

namespace sprof::report {

// Of all threads, in the steady state.
struct Spinning {
  uint64_t openmp_ns = 0;
  uint64_t pool_ns = 0;
  uint64_t all_cpu_ns = 0;  // Spinning or not.

  [[nodiscard]] uint64_t ns() const { return openmp_ns + pool_ns; }
  // These are sentences, or empty if it is too little to mention.
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] std::string advise() const;
};

[[nodiscard]] Spinning measure_spinning(const Evidence& evidence);

}  // namespace sprof::report
