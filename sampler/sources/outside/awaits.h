// An idle event loop waits on behalf of its tasks, so its time is theirs.
#pragma once

#include "sampler/accounting/place.h"
#include "sampler/sources/outside/stack_reader.h"

namespace sprof::sampler {

// For a blocked thread, whose stack `reader` has just read. It gives nothing, and reads nothing,
// unless `stack` and `reason` are those of an event loop that has nothing to do. Of many tasks it
// reads a random few.
[[nodiscard]] AwaitShares read_awaits(StackReader& reader, ThreadHandle& thread,
                                      const recording::HeldStack& stack, std::string_view reason,
                                      ProgramImage& image, const std::string& directory);

}  // namespace sprof::sampler
