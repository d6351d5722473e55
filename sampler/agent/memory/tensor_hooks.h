#pragma once

#include <cstdint>

namespace sprof::agent {

// For an agent that is loaded after PyTorch.
void install_tensor_hooks() noexcept;

// See GpuLink.
void note_pinned(uint64_t address, uint64_t size) noexcept;

// For a new recorder. Blocks from before it are not counted, and nor are their frees.
void forget_memory() noexcept;

}  // namespace sprof::agent
