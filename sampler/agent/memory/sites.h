// Gives an allocation its stack. Taking one costs as much as a sample, so each is sent once, and
// known again by a hash.
#pragma once

#include <cstdint>

namespace sprof::agent {

struct FoundSite {
  enum class Is : uint8_t { kKnown, kSent, kPassedOver };

  uint32_t id = 0;  // Zero if it has no stack.
  Is is = Is::kKnown;
};

// That of the calling thread. A new one is passed over unless `coin` is zero. The caller must not
// branch on the coin: its return address is part of the site, which would then depend on the toss.
[[nodiscard]] FoundSite find_site(uint64_t coin = 0) noexcept;

// For each tensor on a GPU. Autograd's threads work for whoever last made one.
void note_gpu_allocation() noexcept;

}  // namespace sprof::agent
