// How a recording says what a source file held.
#pragma once

#include "base/hash.h"

namespace sprof::recording {

// Larger files are neither hashed nor shown.
constexpr size_t kMaxSourceSize = 4 * kMiB;

// In place of a hash: the file was not found, or was no longer the one that had been loaded.
constexpr uint64_t kUnknownSource = 1;

// Never zero or kUnknownSource.
[[nodiscard]] inline uint64_t source_hash(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size()) | 2;
}

}  // namespace sprof::recording
