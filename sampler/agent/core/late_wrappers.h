// An agent that is loaded into a running process comes after libc, and so wraps nothing.
#pragma once

#include <span>

#include "sampler/protocol/gpu_link.h"

namespace sprof::agent {

// Does what preloading would have done: the slots in which loaded binaries keep libc's functions
// now lead to our wrappers, and so do libc's own symbols, for whatever is bound later. It is for
// good, as a wrapper only passes its call on while nothing is recorded.
void install_wrappers() noexcept;

// The same for functions of one other library, whose wrappers are all in one binary.
void wrap_functions(std::span<const Wrapped> functions) noexcept;

// Also for the calls that this library makes to itself.
void wrap_every_call(std::span<const Wrapped> functions) noexcept;

// The function that this one wraps, if it is a wrapper that was installed so; otherwise itself.
[[nodiscard]] void* unwrapped(void* function) noexcept;

}  // namespace sprof::agent
