// Finds the threads that one of OpenBLAS's workers may be working for.
//
// A wheel's OpenBLAS hands out work without a call that could be wrapped. But the description of
// that work lies on the caller's stack, so the worker mostly holds pointers into it. Others are
// left from earlier work, and some routines keep none. So the threads that it points to, and those
// lately sampled in OpenBLAS, are only candidates, of which the recorder must prove one.
#pragma once

#include "base/memory.h"
#include "base/registers.h"

namespace sprof::agent {

// The function that the calling thread was started with.
void note_start_function(uint64_t function) noexcept;

// For each sample of a thread that is no such worker. Async-signal-safe.
void note_blas_call(const Registers& registers, uint64_t now_ns) noexcept;

// Async-signal-safe. Each thread has its own.
class BlasCallerFinder {
 public:
  struct Candidate {
    uint64_t pthread;
    MemoryRange stack;  // The part that would hold the call. Only Linux may read it.
  };

  struct Candidates {
    std::span<const Candidate> listed;
    bool has_more = false;
  };

  // Whether OpenBLAS started the calling thread.
  [[nodiscard]] static bool is_worker() noexcept;

  // Empty unless that thread is at work. `live` is its stack, all readable.
  [[nodiscard]] Candidates find(const Registers& registers, MemoryRange live,
                                uint64_t now_ns) noexcept;

 private:
  // The outermost frames hold the pointers. Further in lie only a BLAS routine's buffers.
  static constexpr size_t kStackWords = 384;

  std::array<uint64_t, kStackWords + Registers::kCount> words_;
  std::array<Candidate, 4> candidates_;
};

}  // namespace sprof::agent
