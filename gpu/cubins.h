// Saves the cubins that have line tables, for the recorder. CUPTI frees its copy at unload.
#pragma once

#include "base/bytes.h"

namespace sprof::gpu {

// Has CUPTI tell cubins apart by all their bytes. Its own checksum reads only a few, and the
// variants that Triton compiles collide under it.
void register_cubin_hash() noexcept;

void save_cubin(Bytes cubin) noexcept;

// The hash that a sample's cubin was saved under; zero if it was not, or if that is ambiguous.
[[nodiscard]] uint64_t saved_cubin(uint64_t checksum) noexcept;

}  // namespace sprof::gpu
