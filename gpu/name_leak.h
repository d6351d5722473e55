#pragma once

#include <array>
#include <atomic>
#include <cstring>

#include "base/bytes.h"

namespace sprof::gpu {

// A PC record's function name is ours to free, yet may be shared with records that are still to
// come, so it never is. This weighs the distinct names that CUPTI has handed out: if it does share
// them, that stays small. It takes no lock.
class NameLeak {
 public:
  void note(const char* name) noexcept {
    constexpr size_t kMostProbes = 16;
    constexpr size_t kMallocOverhead = 16;
    if (name == nullptr) return;
    const uint64_t first = address_of(name) * 0x9e3779b97f4a7c15ULL >> 32;
    for (size_t probe = 0; probe < kMostProbes; ++probe) {
      std::atomic<const char*>& slot = seen_[(first + probe) % seen_.size()];
      const char* holder = slot.load();
      if (holder == nullptr && slot.compare_exchange_strong(holder, name)) break;
      if (holder == name) return;
    }
    bytes_.fetch_add(std::strlen(name) + kMallocOverhead);
  }

  [[nodiscard]] bool is_too_large() const noexcept { return bytes_.load() > 8 * kMiB; }

 private:
  std::array<std::atomic<const char*>, 1U << 15> seen_{};
  std::atomic<size_t> bytes_ = 0;
};

}  // namespace sprof::gpu
