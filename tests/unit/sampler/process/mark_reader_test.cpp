#include "sampler/process/mark_reader.h"

#include <memory>
#include <numeric>
#include <random>

#include "base/clock.h"
#include "recording/format.h"
#include "tests/unit/support.h"

namespace sprof::sampler {
namespace {

using agent::MarkKind;
using Board = agent::MarkBoard;
using Numbers = std::vector<uint64_t>;

constexpr uint64_t kStartNs = kNsPerSecond;

struct Process {
  std::unique_ptr<Board> board = std::make_unique<Board>();
  MarkReader reader{*board, kStartNs, [](uint64_t count) { return count < 1'000'000'000; }};
  uint64_t now_ns = kStartNs;

  void mark(MarkKind kind, uint64_t subject, uint64_t after_us = 1) {
    board->add(board->find(kind, subject, 0), now_ns += after_us * kNsPerUs);
  }
  std::vector<recording::Marks> take(bool last = false) { return reader.take(now_ns, last); }
};

uint64_t count_in(const std::vector<recording::Marks>& records, recording::MarkKind kind) {
  uint64_t count = 0;
  for (const recording::Marks& marks : records) {
    REQUIRE(marks.gaps_us.size() <= recording::kMaxMarks);
    if (marks.kind != kind) continue;
    count += marks.counts.empty() ? marks.gaps_us.size()
                                  : std::accumulate(marks.counts.begin(), marks.counts.end(), 0ULL);
  }
  return count;
}

TEST_CASE("marks keep their times, and their numbers across a pause", "[steps]") {
  Process process;
  process.mark(MarkKind::kOptimizer, 7, 50);
  process.mark(MarkKind::kOptimizer, 7, 20);
  process.board->find(MarkKind::kOptimizer, 7, 0).skipped += 10;
  process.mark(MarkKind::kOptimizer, 7, 300);
  const std::vector<recording::Marks> records = process.take();

  REQUIRE(records.size() == 2);
  CHECK((records[0].first == 0 && records[0].gaps_us == Numbers{50, 20}));
  CHECK((records[1].first == 12 && records[1].gaps_us == Numbers{370}));
  CHECK(process.take().empty());
}

TEST_CASE("counts stay exact when the log is overwritten", "[steps]") {
  Process process;
  for (int i = 0; i < 3; ++i) process.mark(MarkKind::kOptimizer, 7);
  for (uint32_t i = 0; i < 5 * Board::kLogSize + 3; ++i) process.mark(MarkKind::kModule, 8);
  const std::vector<recording::Marks> records = process.take();

  CHECK(count_in(records, recording::MarkKind::kOptimizer) == 3);
  CHECK(count_in(records, recording::MarkKind::kModule) == 5 * Board::kLogSize + 3);
}

TEST_CASE("a mark whose writer was killed halfway still counts", "[steps]") {
  Process process;
  process.mark(MarkKind::kStep, 0);
  ++process.board->find(MarkKind::kStep, 0, 0).count;
  ++process.board->written;

  CHECK(count_in(process.take(), recording::MarkKind::kStep) == 1);
  CHECK(count_in(process.take(true), recording::MarkKind::kStep) == 1);
}

TEST_CASE("endless modules share a source, and leave optimizers theirs", "[steps]") {
  Process process;
  for (uint64_t module = 1; module <= 5000; ++module) process.mark(MarkKind::kModule, 64 * module);
  process.mark(MarkKind::kOptimizer, 64);
  process.mark(MarkKind::kOptimizer, 128);
  const std::vector<recording::Marks> records = process.take();

  CHECK(count_in(records, recording::MarkKind::kModule) == 5000);
  CHECK(std::ranges::count(records, recording::MarkKind::kOptimizer, &recording::Marks::kind) == 2);
}

}  // namespace
}  // namespace sprof::sampler
