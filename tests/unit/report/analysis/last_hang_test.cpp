#include "report/analysis/hangs/last_hang.h"

#include <random>

#include "recording/format.h"
#include "recording/last_segments.h"
#include "report/analysis/hangs/hang_text.h"
#include "report/steps/reading.h"
#include "tests/unit/report/job.h"

namespace sprof::test {
namespace {

using Thread = Job::Thread;
using Lines = std::vector<std::string>;
using recording::MarkKind;

const std::string kStuck = "train@train.py:30;[wait: pipe]";

// With two optimizers.
Thread& train(Thread& thread, int steps) {
  return thread.repeats(steps, [](Thread& self) {
    self.marks(MarkKind::kBatch).runs(10, kUsefulWork).marks(MarkKind::kOptimizer, 0);
    self.runs(10, "train@train.py:40" + kBackward).marks(MarkKind::kOptimizer, 1);
  });
}

// A recording with a segment for each job, all of which are killed.
std::string as_segments(const std::vector<Job*>& jobs) {
  std::string bytes = recording::file_header();
  recording::ChunkPacker packer;
  uint32_t segment = 0;
  for (Job* job : jobs) {
    job->ending.signal = 9;
    ++segment;
    recording::ChunkReader reader(job->paths()[0]);
    while (const auto chunk = reader.next()) bytes += packer.pack(segment, chunk->records);
  }
  return bytes;
}

Lines lines_of(const ScratchFile& file, const report::HangSearch& search) {
  const std::optional<report::Hang> hang = report::find_last_hang(file.path(), search);
  return hang ? summarize(*hang) : Lines{};
}

TEST_CASE("the last segments are found from the end of a file", "[hang]") {
  std::mt19937 random(1);
  recording::ChunkPacker packer;
  std::string bytes = recording::file_header();
  std::vector<uint64_t> starts;
  for (uint32_t segment = 1; segment <= 3; ++segment) {
    starts.push_back(bytes.size());
    for (int chunk = 0; chunk < 15; ++chunk) {
      std::string records(100'000, '\0');
      std::ranges::generate(records, [&] { return static_cast<char>(random()); });
      bytes += packer.pack(segment, records);
    }
  }
  bytes.resize(bytes.size() - 10);  // It is being written.
  const ScratchFile file(bytes);
  const auto start_for = [&](uint64_t size) {
    return recording::find_last_segments(file.path(), size).offset + sizeof(recording::FileHeader);
  };

  CHECK(start_for(1) == starts[2]);
  CHECK(start_for(bytes.size() - starts[2]) == starts[2]);
  CHECK(start_for(bytes.size() - starts[2] + 1) == starts[1]);
  CHECK(start_for(bytes.size() - starts[1] + 1) == starts[0]);
  CHECK(start_for(2 * bytes.size()) == starts[0]);
}

TEST_CASE("a hang after more steps than are kept has its step's number", "[hang]") {
  Job job;
  train(job.main(), 1000).waits(8000, kStuck);
  const ScratchFile file(as_segments({&job}));

  CHECK(report::read_last_steps({file.path()}, 200, {}).series.at(0).runs.size() < 100);
  CHECK(lines_of(file, {.most_marks = 200}) ==
        Lines{"hang: no progress for 8.00 s, since 20.00s into the recording, after step 999",
              "  pid 1: blocked (wait: pipe), at train.py:30"});
}

TEST_CASE("earlier segments are read only if a stall has filled the last", "[hang]") {
  Job early;
  Thread gone = early.main().start_process("7");
  train(gone, 5);
  Job steps;
  train(steps.main(), 30);
  Job stall;
  stall.main().waits(8600, kStuck);
  const ScratchFile file(as_segments({&early, &steps, &stall}));
  const ScratchFile last_two(as_segments({&steps, &stall}));
  const uint64_t size = last_two.contents().size() - sizeof(recording::FileHeader);

  CHECK(lines_of(file, {}).size() == 3);
  CHECK(lines_of(file, {.least_size = size}).size() == 2);
  CHECK(lines_of(last_two, {.least_size = 1}).size() == 2);
  CHECK(lines_of(last_two, {.least_size = 1, .most_size = 4}).empty());
}

}  // namespace
}  // namespace sprof::test
