// What the recorder has found out that the agent needs to give worker threads their owners.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace sprof::agent {

// The kinds of function in an OpenMP runtime or a thread pool that the agent cares about.
enum class ParallelCall : uint32_t {
  kGnuTeam,   // GOMP_parallel and its kin.
  kLlvmTeam,  // __kmpc_fork_call.
  kGnuStart,  // GOMP_parallel_start, which returns while its team is at work.
  kLevel,     // omp_get_level. In a list, it follows the kGnuStart of its runtime.
  kGnuWait,   // Waits for the team, and takes no arguments.
  kPoolLoop,  // pthreadpool_parallelize_1d and its kin.
  kPoolTask,  // c10::ThreadPool::run.
};

struct ParallelLinks {
  // Each item is an address and a small tag in one word, so that it is read whole. The agent
  // calls these addresses, so an item that the job has written over reads as zero.
  template <size_t kCapacity>
  struct List {
    static constexpr size_t kMax = kCapacity;

    std::atomic<uint32_t> count;
    std::array<std::atomic<uint64_t>, kCapacity> items;
  };

  static constexpr uint64_t kCheckBits = 13;  // What a 47-bit address and the tag leave.
  static constexpr uint64_t kModulus = (1U << kCheckBits) - 1;  // A prime.

  static constexpr uint64_t item(uint64_t address, uint32_t tag) {
    const uint64_t unchecked = (address << 4 | tag) << kCheckBits;
    return address >> 47 == 0 ? unchecked + (kModulus - unchecked % kModulus) : 0;
  }
  static constexpr uint64_t address_in(uint64_t item) { return contents_of(item) >> 4; }
  static constexpr uint32_t tag_in(uint64_t item) { return contents_of(item) & 0xf; }
  static constexpr uint64_t contents_of(uint64_t item) {
    return item % kModulus == 0 ? item >> kCheckBits : 0;
  }

  std::atomic<uint64_t> generation;  // Of the binaries that the lists describe.
  // The runtimes' functions, tagged with their ParallelCall.
  List<128> entries;
  // The slots through which binaries call them, tagged with 1 if the loader makes them read-only.
  List<256> imports;
  // The start and the end of each copy of OpenBLAS.
  List<16> openblas_bounds;

  // Threads that were seen running the autograd engine for others.
  std::array<std::atomic<uint32_t>, 64> autograd_tids;
};

}  // namespace sprof::agent
