#pragma once

#include <string>
#include <vector>

#include "recording/records.h"
#include "sampler/protocol/region_board.h"

namespace sprof::sampler {

// Reads the regions of one process. It trusts nothing on the board.
class RegionReader {
 public:
  explicit RegionReader(const agent::RegionBoard& board) : board_(board) {}

  [[nodiscard]] bool has_regions() const { return board_.name_count.load() != 0; }
  [[nodiscard]] const agent::PauseClock& pause_clock() const { return board_.pause_clock; }

  // As recording::Sample::region has it.
  [[nodiscard]] std::string text_of(agent::RegionId id) const;

  // What was counted since the last call, on the monotonic clock and without the process.
  [[nodiscard]] std::vector<recording::Progress> take_progress();

 private:
  const agent::RegionBoard& board_;
  std::vector<uint64_t> taken_;  // By RegionId.
};

}  // namespace sprof::sampler
