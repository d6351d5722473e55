// Gives a thread an alternate signal stack that is large enough for the handler. The job still
// sees, through sigaltstack, only the stack that it set itself.
#pragma once

#include <cstddef>
#include <span>

namespace sprof::agent {

void install_signal_stack(std::span<std::byte> stack) noexcept;

// False if the thread is running on the stack, whose memory must then be kept.
[[nodiscard]] bool remove_signal_stack() noexcept;

}  // namespace sprof::agent
