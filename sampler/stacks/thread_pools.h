// What is known, by name, of the thread pools that are no OpenMP runtimes.
#pragma once

#include "sampler/protocol/parallel_links.h"
#include "sampler/stacks/merge.h"
#include "symbolizer/binary.h"

namespace sprof::sampler {

// Also under the names that wheels, conda and Debian give it.
[[nodiscard]] bool is_openblas(symbolizer::Binary& binary);

// Whether a library of this name defines functions that pool_call_of() knows.
[[nodiscard]] bool has_wrapped_pool(std::string_view path);

// For the functions that hand work to pthreadpool or to c10's pool. Names are mangled.
[[nodiscard]] std::optional<agent::ParallelCall> pool_call_of(std::string_view name);

[[nodiscard]] PoolRole pool_role(symbolizer::Binary& binary, std::string_view name);

}  // namespace sprof::sampler
