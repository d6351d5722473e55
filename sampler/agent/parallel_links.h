// What the recorder has found out that the agent needs to give worker threads their owners.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace sprof::agent {

// The calling conventions of the functions that open an OpenMP parallel region.
enum class OpenMpAbi : uint32_t { kGnu, kLlvm };

struct ParallelLinks {
  // Each element is an address and a bit, so that it is read whole.
  template <size_t kCapacity>
  struct List {
    static constexpr uint64_t pack(uint64_t address, bool bit) {
      return address << 1 | (bit ? 1 : 0);
    }
    static constexpr size_t kMax = kCapacity;

    std::atomic<uint32_t> count;
    std::array<std::atomic<uint64_t>, kCapacity> items;
  };

  std::atomic<uint64_t> generation;  // Of the modules that the lists describe.
  // Those functions. The bit is set for OpenMpAbi::kLlvm.
  List<96> entries;
  // The slots through which modules call them. The bit is set if the loader makes it read-only.
  List<128> imports;

  // Threads that were seen running the autograd engine for others.
  std::array<std::atomic<uint32_t>, 64> autograd_tids;
};

}  // namespace sprof::agent
