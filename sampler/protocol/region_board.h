// What the job has said through sprof's Python package. It lies in the memory that the recorder
// shares, so saying it takes no message, and it outlives a process that is killed.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace sprof::agent {

// Stands for a nest of open regions; zero for none. Below kMaxPaths it is an index of
// RegionBoard::paths. Adding kMaxPaths gives all that was opened inside it and found no room.
using RegionId = uint32_t;

// The time for which a process has been paused, in one word so that it is read whole.
class PauseClock {
 public:
  [[nodiscard]] bool is_paused() const noexcept { return (load() & 1) != 0; }

  // Only differences have a meaning.
  [[nodiscard]] uint64_t read_ns(uint64_t now_ns) const noexcept {
    const uint64_t word = load();
    return (word & ~1ULL) + ((word & 1) != 0 ? now_ns : 0);
  }

  void set_paused(bool paused, uint64_t now_ns) noexcept {
    mark_.store(kInUse);
    const uint64_t step = (now_ns & ~1ULL) - 1;
    uint64_t word = word_.load();
    while (((word & 1) != 0) != paused &&
           !word_.compare_exchange_weak(word, paused ? word - step : word + step)) {
    }
  }

 private:
  // Without this mark, one stray write could pause a job that will never call resume.
  static constexpr uint64_t kInUse = 0x6b636f6c43657375;

  [[nodiscard]] uint64_t load() const noexcept {
    return mark_.load(std::memory_order_relaxed) == kInUse ? word_.load(std::memory_order_relaxed)
                                                           : 0;
  }

  std::atomic<uint64_t> word_ = 0;
  std::atomic<uint64_t> mark_ = 0;
};

struct RegionBoard {
  static constexpr uint32_t kMaxNames = 1024;
  static constexpr uint32_t kMaxPaths = 2048;
  static constexpr uint32_t kMaxDepth = 32;

  using Name = std::array<char, 96>;

  struct Tally {
    std::atomic<uint64_t> count;
    std::atomic<uint64_t> last_ns;
  };

  static constexpr uint32_t path_of(RegionId parent, uint32_t name) { return parent << 16 | name; }
  static constexpr RegionId parent_of(uint32_t path) { return path >> 16; }
  static constexpr uint32_t name_of(uint32_t path) { return path & 0xffff; }

  PauseClock pause_clock;
  std::atomic<uint32_t> name_count;   // May run past the limit.
  std::array<Name, kMaxNames> names;  // From 1. Name 0 stands for those that found no room.
  // A hash table whose entries never change once they are set.
  std::array<std::atomic<uint32_t>, kMaxPaths> paths;
  std::array<Tally, 2UL * kMaxPaths> tallies;
};

}  // namespace sprof::agent
