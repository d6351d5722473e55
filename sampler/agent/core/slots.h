#pragma once

#include <cstdint>

namespace sprof::agent {

// Leaves the slot alone unless it holds `function`. `ends_read_only` says that the loader protects
// its page once the binary is ready.
void replace_in_slot(uint64_t slot, bool ends_read_only, uint64_t function,
                     uint64_t wrapper) noexcept;

}  // namespace sprof::agent
