// Gives an allocation its stack. Taking one costs as much as a sample, so each is sent once, and
// known again by a hash.
#pragma once

#include <cstdint>

namespace sprof::agent {

struct FoundSite {
  uint32_t id = 0;      // Zero if it has no stack.
  bool is_new = false;  // Then its stack has been sent, unless `sends_new` was false.
};

// That of the calling thread.
[[nodiscard]] FoundSite find_site(bool sends_new) noexcept;

// For each tensor on a GPU. Autograd's threads work for whoever last made one.
void note_gpu_allocation() noexcept;

}  // namespace sprof::agent
