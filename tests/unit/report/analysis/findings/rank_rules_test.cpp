#include "report/views/pytorch_views.h"
#include "tests/unit/report/job.h"

namespace sprof::test {
namespace {

using Thread = Job::Thread;
using Delay = std::function<uint64_t(int rank, int step)>;

// Each step waits for the rank that `delay` holds up most, and then for the network.
void add_rank(Job& job, int rank, int ranks, const Delay& delay, uint64_t network_ms = 0,
              bool is_queued = false) {
  job.main().start_process(std::to_string(rank)).steps(24, [&, step = 0](Thread& self) mutable {
    uint64_t longest_ms = 0;
    for (int other = 0; other < ranks; ++other)
      longest_ms = std::max(longest_ms, delay(other, step));
    const uint64_t own_ms = delay(rank, step++);
    self.runs(is_queued ? 150 : 50, kUsefulWork);
    is_queued ? self.waits_for_cpu(own_ms, kUsefulWork) : self.runs(own_ms, "train@train.py:30");
    self.waits(longest_ms - own_ms + network_ms, "train@train.py:40;c10d::Work::wait;[wait: lock]");
  });
}

std::string findings_with(int ranks, const Delay& delay, uint64_t network_ms = 0,
                          bool is_queued = false) {
  Job job;
  for (int rank = 0; rank < ranks; ++rank) add_rank(job, rank, ranks, delay, network_ms, is_queued);
  return findings_of(job);
}

uint64_t always_last(int rank, int /*step*/) { return rank == 1 ? 40 : 0; }
uint64_t in_turn(int rank, int step) { return rank == step % 2 ? 40 : 0; }
uint64_t never(int /*rank*/, int /*step*/) { return 0; }

TEST_CASE("one late rank, ranks that are late in turn and a slow network differ", "[findings]") {
  CHECK(findings_with(2, always_last) == "straggler costs 960 ms at train.py:30");
  CHECK(findings_with(2, always_last, 40) == "straggler costs 960 ms at train.py:30");
  CHECK(findings_with(2, in_turn) == "uneven-ranks costs 960 ms at train.py:30");
  CHECK(findings_with(2, never, 40) == "slow-collectives costs 960 ms at train.py:40");
  CHECK(findings_with(2, never, 10).empty());
}

TEST_CASE("ranks that a crowded machine delays in turn are not uneven", "[findings]") {
  CHECK(findings_with(2, in_turn, 0, true).empty());
}

TEST_CASE("two of four ranks take turns, on hosts that began at different times", "[findings]") {
  Job first;
  Job second;
  second.main().waits(1045, "main@launch.py:3;[wait: socket]");
  for (int rank = 0; rank < 4; ++rank) add_rank(rank % 2 == 0 ? first : second, rank, 4, in_turn);
  const report::Overview overview =
      report::make_overview({first.paths()[0], second.paths()[0]}, {}, {},
                            [](const auto&) { return report::Metric::kWall; });

  REQUIRE(overview.findings.size() == 1);
  CHECK(overview.findings[0].id == "uneven-ranks");
  CHECK(overview.findings[0].ns == 960 * kNsPerMs);
  const report::Table table = by_rank(*overview.selection);
  const auto value = [&](size_t row, const char* key) {
    return table.rows.at(row).values.at(std::ranges::find(table.keys, key) - table.keys.begin());
  };
  for (size_t rank = 0; rank < 4; ++rank) {
    CHECK(!std::get<bool>(value(rank, "straggler")));
    CHECK(std::get<double>(value(rank, "last_share")) == (rank < 2 ? 0.5 : 0));
    CHECK(std::lround(1000 * std::get<double>(value(rank, "median_s"))) == 90);
  }
}

}  // namespace
}  // namespace sprof::test
