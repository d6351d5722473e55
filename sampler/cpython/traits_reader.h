#pragma once

#include <array>

#include "sampler/cpython/code_objects.h"
#include "sampler/protocol/code_traits.h"

namespace sprof::python {

// For a code object's first sighting, while its frame stands still. Async-signal-safe.
[[nodiscard]] CodeTraits read_traits(Memory& memory, const Layout& layout, const CodeObject& code,
                                     const Contents& name, const Contents& file) noexcept;

}  // namespace sprof::python
