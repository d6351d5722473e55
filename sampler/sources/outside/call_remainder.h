// A stop cuts short a call that has done part of its work, as a signal does. This works out the
// calls that do the rest.
#pragma once

#include <sys/socket.h>

#include <array>
#include <optional>

#include "base/memory.h"

namespace sprof::sampler {

using CallArguments = std::array<uint64_t, 6>;

struct SystemCall {
  long number = -1;
  CallArguments arguments{};
};

// Its calls have the same number as the one that was cut, and their results add to that one's.
struct CallRemainder {
  // What the arguments may point to.
  struct Scratch {
    MemoryRange buffer{};
    std::array<msghdr, 2> messages{};
  };

  CallArguments first{};
  // Made only if the first returns `first_size`. It differs in its second to fourth arguments.
  std::optional<CallArguments> second{};
  uint64_t first_size = 0;
  Scratch scratch{};
};

// For a call of a stopped thread that is returning `done`. Nothing if that is all that it could
// have returned unstopped. The caller puts the scratch at `scratch_address` in that process.
[[nodiscard]] std::optional<CallRemainder> remainder_of(int tid, const SystemCall& call,
                                                        uint64_t done, uint64_t scratch_address);

}  // namespace sprof::sampler
