// These jobs have no source files, so their loop is lines 20 to 40, which their steps run.
#include "report/analysis/hangs/hang_text.h"
#include "report/analysis/hangs/loop_body.h"
#include "tests/unit/report/job.h"

namespace sprof::test {
namespace {

using Thread = Job::Thread;
using Lines = std::vector<std::string>;
using recording::MarkKind;

const std::string kAllReduce =
    "train@train.py:40" + kBackward + ";c10d::Reducer::finalize_backward;[wait: lock]";
const std::string kBarrier = ";barrier@torch/distributed/distributed_c10d.py;[wait: lock]";
const std::string kInLoop = "train@train.py:30";
const std::string kAfterLoop = "train@train.py:50";

Thread& train(Thread& thread, uint64_t step_ms = 40) {
  return thread.repeats(11, [=](Thread& self) {
    self.runs(step_ms - 10, kUsefulWork).waits(10, kAllReduce).marks(MarkKind::kOptimizer);
  });
}

Lines groups_of(Job& job) {
  const report::Overview overview = job.overview();
  return overview.hang ? describe_groups(*overview.hang) : Lines{};
}

// Of a job that is killed once each rank has trained and then done its part.
Lines groups_after(const std::vector<std::function<void(Thread&)>>& parts) {
  Job job;
  job.ending.signal = 9;
  for (size_t rank = 0; rank < parts.size(); ++rank) {
    Thread thread = job.main().start_process(std::to_string(rank));
    parts[rank](train(thread));
  }
  return groups_of(job);
}

auto waits(const std::string& stack, uint64_t ms = 8000) {
  return [=](Thread& thread) { thread.waits(ms, stack); };
}

auto runs(const std::string& stack, uint64_t ms = 8000) {
  return [=](Thread& thread) { thread.runs(ms, stack); };
}

TEST_CASE("a hang comes first, and its time is neither steady state nor exit", "[hang]") {
  Job job;
  job.ending.exit_code = 1;
  train(job.main()).waits(20'000, kInLoop + ";[wait: pipe]").runs(300, "Py_FinalizeEx@python");
  const report::Overview overview = job.overview();

  REQUIRE(overview.hang);
  CHECK(describe_stall(*overview.hang) ==
        "no progress for 20.00 s, since 0.44s into the recording, after step 10");
  CHECK(overview.findings.at(0).id == "hang");
  CHECK(overview.findings.at(0).brief_where == "train.py:30");
  CHECK(overview.steady.to_ns / kNsPerMs == 440);
  double exit_s = 0;
  double hung_s = 0;
  for (const report::Row& row : overview.phases.rows) {
    exit_s += std::get<double>(row.values[2]);
    hung_s += std::get<double>(row.values[5]);
  }
  CHECK(std::lround(1000 * exit_s) == 300);
  CHECK(std::lround(1000 * hung_s) == 20'000);
}

TEST_CASE("equal stacks are grouped, and the odd one comes first", "[hang]") {
  const auto reduces = waits(kAllReduce);
  const std::string others = "blocked in a collective, in Tensor.backward at train.py:40";
  CHECK(groups_after({reduces, reduces, waits(kInLoop + kBarrier), reduces}) ==
        Lines{"rank 2: blocked in a collective, in barrier at train.py:30",
              "ranks 0-1, 3: " + others});
  // Of two, it is the one that left the usual path.
  CHECK(groups_after({reduces, waits(kInLoop + kBarrier)}).at(0).starts_with("rank 1"));
  CHECK(groups_after({reduces, runs(kInLoop), runs(kInLoop)}) ==
        Lines{"ranks 1-2: running, at train.py:30", "rank 0: " + others});
  CHECK(groups_after({reduces, [](Thread&) {}}) == Lines{"rank 1: exited", "rank 0: " + others});
  CHECK(groups_after({reduces, waits("[wait: stopped]")}).at(0) == "rank 1: stopped by a signal");
}

TEST_CASE("a rank that spins on the GPU waits for the others", "[hang]") {
  const auto syncs = runs("train@train.py:40;cudaStreamSynchronize@libcudart.so");
  CHECK(groups_after({syncs, waits(kInLoop + ";[wait: pipe]")}) ==
        Lines{"rank 1: blocked (wait: pipe), at train.py:30",
              "rank 0: waiting for the GPU, at train.py:40"});
}

TEST_CASE("saving, evaluating and compiling are no hang, even while others wait", "[hang]") {
  const auto at_barrier = waits(kInLoop + kBarrier);
  for (const std::string& work :
       {std::string(";save@torch/serialization.py"), std::string(";run_validation@train.py:5"),
        kCompile, kImport, kMatmul}) {
    CAPTURE(work);
    CHECK(groups_after({runs(kInLoop + work), at_barrier}).empty());
  }
  CHECK(groups_after({waits(kInLoop + ";save_model@train.py:5;[wait: sleep]")}).empty());
  CHECK(groups_after({waits(kInLoop + ";interval@train.py:5;[wait: sleep]")}).size() == 1);
  // Ranks that wait for one another are not evaluating.
  CHECK(groups_after({waits(kInLoop + ";evaluate@train.py:5" + kBarrier), waits(kAllReduce)})
            .size() == 2);
}

TEST_CASE("what follows the loop is a hang only if nothing can end it", "[hang]") {
  const auto at_barrier = waits("train@train.py:60" + kBarrier);
  CHECK(groups_after({runs(kAfterLoop)}).empty());
  CHECK(groups_after({waits(kAfterLoop + ";[wait: sleep]"), at_barrier}).empty());
  CHECK(groups_after({waits(kAfterLoop + kBarrier), at_barrier}).size() == 2);
  CHECK(groups_after({waits(kAfterLoop + ";[wait: lock]")}).size() == 1);
  CHECK(groups_after({[](Thread& main) {
          main.start_thread().waits(8000, "send@train.py:70;[wait: socket]");
          main.waits(8000, kAfterLoop + ";[wait: lock]");
        }}).empty());
}

TEST_CASE("a job that moves on, is stopped or has paused does not hang", "[hang]") {
  CHECK(groups_after({[](Thread& main) {
          for (int line = 21; line < 29; ++line)
            main.runs(1000, "train@train.py:" + std::to_string(line));
        }}).empty());
  CHECK(groups_after({waits("[wait: stopped]"), waits("[wait: stopped]")}).empty());
  CHECK(groups_after({waits("[paused]"), waits(kAllReduce)}).empty());
  CHECK(groups_after({waits(kInLoop + ";[wait: terminal]"), waits(kAllReduce)}).empty());
  CHECK(groups_after({[](Thread& main) {
          main.runs(500, kInLoop).waits(8000, "[wait: stopped]").runs(500, kInLoop);
        }}).empty());
}

TEST_CASE("patience grows with the steps, and with earlier delays at that place", "[hang]") {
  const auto hangs = [](uint64_t step_ms, uint64_t earlier_ms, uint64_t stall_ms) {
    Job job;
    job.ending.signal = 2;
    const std::string stack = kInLoop + ";[wait: socket]";
    train(train(job.main(), step_ms).waits(earlier_ms, stack), step_ms).waits(stall_ms, stack);
    return !groups_of(job).empty();
  };
  CHECK(hangs(40, 0, 6000));
  CHECK(!hangs(40, 0, 4000));
  CHECK(!hangs(2000, 0, 9000));
  CHECK(hangs(2000, 0, 11'000));
  CHECK(!hangs(40, 4000, 11'000));
  CHECK(hangs(40, 4000, 13'000));
}

TEST_CASE("a rank that waits for a batch is shown with its worker's line", "[hang]") {
  const auto with = [](uint64_t first_batch_ms) {
    Job job;
    job.ending.signal = 15;
    Thread worker = job.main().start_process();
    const std::string awaits = kInLoop + kNextBatch + ";[wait: event]";
    job.main().repeats(11, [&, wait_ms = first_batch_ms](Thread& main) mutable {
      main.marks(MarkKind::kBatch).waits(std::exchange(wait_ms, 10), awaits);
      main.runs(30, kUsefulWork).marks(MarkKind::kOptimizer);
    });
    job.main().waits(8000, awaits);
    worker.waits(first_batch_ms + 8440,
                 "fetch@torch/utils/data/_utils/fetch.py;load@data.py:7;[wait: socket]");
    return groups_of(job);
  };
  CHECK(with(100) == Lines{"pid 1: blocked (wait: event), in _BaseDataLoaderIter.__next__ at "
                           "train.py:30, for a DataLoader worker in load (data.py:7)"});
  CHECK(with(4000).empty());
}

TEST_CASE("a loop in another thread is followed, and not the one that joins it", "[hang]") {
  Job job;
  job.ending.signal = 15;
  const std::string polls = kInLoop + ";[wait: socket]";
  job.main().start_thread().steps(10, waits(polls, 40)).waits(8000, polls);
  job.main().waits(8400, "main@train.py:90;[wait: lock]");
  CHECK(groups_of(job) == Lines{"pid 1: blocked (wait: socket), at train.py:30"});
}

TEST_CASE("a rank is compared with one that alone calls sprof.step()", "[hang]") {
  const auto groups = groups_after(
      {[](Thread& first) { first.steps(1, runs(kUsefulWork, 30)).waits(8000, kAllReduce); },
       runs(kInLoop)});
  CHECK(groups.at(0).starts_with("rank 1: running"));
}

TEST_CASE("a job that ends well has no hang, unless it caught a deadlock's time-out", "[hang]") {
  const auto with = [](const std::string& odd) {
    Job job;
    for (const std::string rank : {"0", "1"}) {
      Thread thread = job.main().start_process(rank);
      train(thread).waits(8000, rank == "0" ? odd : kAllReduce);
    }
    return groups_of(job).size();
  };
  CHECK(with(kInLoop + ";[wait: sleep]") == 0);
  CHECK(with(kAllReduce) == 0);
  CHECK(with(kInLoop + kBarrier) == 2);
}

TEST_CASE("a loop's body is told by its indentation", "[hang]") {
  const Lines lines = {"for fold in folds:",
                       "    def train():",
                       "        for epoch in (",
                       "            1, 2",
                       "        ):",
                       "            while more():",
                       "                step()",
                       "# left margin",
                       "",
                       "            if rare:",
                       "                barrier()",
                       "        else:",
                       "            finish()",
                       "        while True: pass"};
  CHECK(report::find_loop_header(lines, 7) == 3);
  CHECK(report::find_loop_header(lines, 11) == 3);
  CHECK(report::find_loop_header(lines, 13) == 0);
  CHECK(report::find_loop_header(lines, 14) == 14);
  CHECK(report::find_loop_header(lines, 15) == 0);
}

}  // namespace
}  // namespace sprof::test
