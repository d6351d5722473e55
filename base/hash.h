#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/bytes.h"

namespace sprof {

// Allocates nothing, so it is safe in a signal handler.
[[nodiscard]] inline uint64_t hash_bytes(Bytes bytes, uint64_t seed = 0) noexcept {
  return bytes.empty() ? seed : XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace sprof
