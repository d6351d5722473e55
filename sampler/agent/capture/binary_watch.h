#pragma once

#include "base/memory.h"
#include "sampler/cpython/interpreter.h"

namespace sprof::agent {

// Tells the recorder of libraries that were loaded or unloaded since the last call, and looks for
// Python and OpenMP calls among them. Async-signal-safe: it follows the loader's list without the
// loader's lock. The check that is made every time reads from `routine`.
void announce_binaries(Memory& routine, Memory& memory) noexcept;

// Null until a Python whose frames can be read is loaded.
[[nodiscard]] const python::Interpreter* current_interpreter() noexcept;

// For a forked child, whose recorder knows nothing of it yet.
void forget_announced_binaries() noexcept;

// Called at each check, by one thread at a time, while that generation of binaries stays loaded.
using Redirect = void(Memory& memory, uint64_t generation) noexcept;
// Also looks up the wrapped functions, which is not safe later in a child of fork.
void prepare_binary_watch(Redirect* redirect) noexcept;

[[nodiscard]] bool is_in_go_binary(uint64_t address) noexcept;

}  // namespace sprof::agent
