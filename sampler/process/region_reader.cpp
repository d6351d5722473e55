#include "sampler/process/region_reader.h"

#include <utility>

#include "base/bytes.h"
#include "recording/markers.h"

namespace sprof::sampler {

using Board = agent::RegionBoard;

std::string RegionReader::text_of(agent::RegionId id) const {
  std::string text(id >= Board::kMaxPaths ? recording::marker::kOtherRegions : "");
  for (uint32_t depth = 0; id % Board::kMaxPaths != 0 && depth < Board::kMaxDepth; ++depth) {
    const uint32_t path = board_.paths[id % Board::kMaxPaths].load();
    if (!text.empty()) text.insert(0, "/");
    text.insert(0, c_string(bytes_of(board_.names[Board::name_of(path) % Board::kMaxNames])));
    id = Board::parent_of(path);
  }
  return text;
}

std::vector<recording::Progress> RegionReader::take_progress() {
  // Anything more comes from a job that has written over the board.
  constexpr uint64_t kLargestCount = 1ULL << 40;
  std::vector<recording::Progress> progress;
  taken_.resize(has_regions() ? board_.tallies.size() : 0);
  for (agent::RegionId id = 1; id < taken_.size(); ++id) {
    const uint64_t total = board_.tallies[id].count.load(std::memory_order_acquire);
    const uint64_t count = total - std::exchange(taken_[id], total);
    if (count != 0 && count <= kLargestCount)
      progress.push_back({board_.tallies[id].last_ns.load(), 0, text_of(id), count});
  }
  return progress;
}

}  // namespace sprof::sampler
