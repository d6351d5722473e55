// Stands between the job and pthreadpool, on which QNNPACK, NNPACK and XNNPACK run their loops.
#pragma once

#include <cstdint>

namespace sprof::agent {

// The address of a function that does what `entry`, a pthreadpool_parallelize_*, does, and notes
// the loop as team work. Zero if there are too many. One thread at a time may call this.
[[nodiscard]] uint64_t pthreadpool_wrapper_for(uint64_t entry) noexcept;

}  // namespace sprof::agent
