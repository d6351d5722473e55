#include <memory>
#include <random>

#include "sampler/accounting/place.h"
#include "sampler/process/region_reader.h"
#include "tests/unit/support.h"

namespace sprof::sampler {
namespace {

using Board = agent::RegionBoard;

TEST_CASE("the pause clock runs only in pauses, which do not nest", "[regions]") {
  agent::PauseClock clock;
  const uint64_t start = clock.read_ns(50);
  clock.set_paused(false, 60);
  clock.set_paused(true, 100);
  clock.set_paused(true, 120);
  CHECK(clock.is_paused());
  CHECK(clock.read_ns(130) - start == 30);

  clock.set_paused(false, 140);
  CHECK_FALSE(clock.is_paused());
  CHECK(clock.read_ns(900) - start == 40);
}

TEST_CASE("a wait is split by the time in which it was seen to last", "[regions]") {
  CHECK(PausedShare(100, 0, true).take_part_of(70) == 70);

  PausedShare share(100, 0, false);
  share.see_again(200, 25);
  CHECK(share.take_part_of(1000) == 250);
  share.see_again(300, 25);
  CHECK(share.take_part_of(1000) == 0);
}

TEST_CASE("a board that the job has written over gives bounded names", "[regions]") {
  const auto board = std::make_unique<Board>();
  std::mt19937 random(3);
  for (Board::Name& name : board->names) name.fill('x');
  for (auto& path : board->paths) path = static_cast<uint32_t>(random());
  const RegionReader reader(*board);

  size_t longest = 0;
  for (int round = 0; round < 500; ++round) {
    longest = std::max(longest, reader.text_of(static_cast<uint32_t>(random())).size());
  }
  CHECK(longest <= (Board::kMaxDepth + 1) * (sizeof(Board::Name) + 1));
}

}  // namespace
}  // namespace sprof::sampler
