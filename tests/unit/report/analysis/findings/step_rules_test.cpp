#include "base/text.h"
#include "tests/unit/report/job.h"

namespace sprof::test {
namespace {

using recording::MarkKind;
using Thread = Job::Thread;
using Numbers = std::vector<uint64_t>;
using Extra = std::function<void(Thread&, uint64_t step)>;

const std::string kSave = "train@train.py:25;save@torch/serialization.py";
const Extra kNothing = [](Thread& /*main*/, uint64_t /*step*/) {};

// A loop with no loader, whose steps take 50 ms and whatever the two extras do.
void train(Job& job, const Extra& before, const Extra& after) {
  for (uint64_t step = 0; step < 100; ++step) {
    before(job.main(), step);
    job.main().marks(MarkKind::kModule).runs(40, kUsefulWork);
    job.main().runs(10, "train@train.py:22" + kOptimizer).marks(MarkKind::kOptimizer);
    after(job.main(), step);
  }
}

Extra in_steps(const Numbers& steps, uint64_t ms, const std::string& stack) {
  return [=](Thread& main, uint64_t step) {
    if (std::ranges::count(steps, step) != 0) main.runs(ms, stack);
  };
}

Numbers slow_steps(Job& job) {
  return job.overview().steps.value_or(report::StepSummary{}).pace.slow;
}

TEST_CASE("slow steps have their own numbers, wherever in the loop the time goes", "[steps]") {
  const Numbers steps = {19, 39, 59, 79};
  Job job;
  std::string line = "25";
  SECTION("after the optimizer") { train(job, kNothing, in_steps(steps, 300, kSave)); }
  SECTION("before the model") {
    train(job, in_steps(steps, 300, "train@train.py:15"), kNothing);
    line = "15";
  }
  SECTION("before a model that is only run") {
    for (uint64_t step = 0; step < 100; ++step) {
      in_steps(steps, 300, "train@train.py:15")(job.main(), step);
      job.main().marks(MarkKind::kModule, 0, true).runs(50, kUsefulWork);
    }
    line = "15";
  }

  CHECK(slow_steps(job) == steps);
  REQUIRE(findings_of(job) == "slow-steps costs 1200 ms at train.py:" + line);
  const std::string evidence = job.overview().findings[0].evidence;
  CHECK(contains(evidence, "Steps 19, 39, 59, 79 (every 20th) took 350 ms each"));
  CHECK(contains(evidence, "typical steps hardly run"));
}

TEST_CASE("a busy machine hides neither the rhythm of slow steps nor their line", "[steps]") {
  Job job;
  train(
      job,
      [](Thread& main, uint64_t step) {
        if (step > 10 && step < 24 && step % 2 == 1) main.waits_for_cpu(60, kUsefulWork);
        if (step % 20 == 5)
          main.runs(300, "train@train.py:15").waits_for_cpu(200, "train@train.py:15");
      },
      kNothing);

  CHECK(slow_steps(job).size() == 12);
  const std::vector<report::Finding> findings = job.overview().findings;
  const auto slow = std::ranges::find(findings, "slow-steps", &report::Finding::id);
  REQUIRE(slow != findings.end());
  CHECK(contains(slow->evidence, "Steps 5, 25, 45, 65, 85 (every 20th) took 550 ms each"));
  CHECK(contains(slow->evidence, "500 ms of that is this line"));
}

TEST_CASE("a finding that explains slow steps names them", "[steps]") {
  Job job;
  train(job, in_steps({14, 33, 77}, 600, "train@train.py:15" + kNextBatch), kNothing);

  REQUIRE(findings_of(job) == "dataloader-bound costs 1800 ms at train.py:15");
  CHECK(contains(job.overview().findings[0].evidence, "Steps 14, 33, 77 took 650 ms each"));
}

TEST_CASE("a line that every step runs is not said to be rare", "[steps]") {
  Job job;
  const std::string load = "train@train.py:15";
  train(
      job, [&](Thread& main, uint64_t step) { main.runs(step == 40 ? 900 : 20, load); }, kNothing);

  REQUIRE(findings_of(job) == "slow-steps costs 880 ms at train.py:15");
  CHECK(contains(job.overview().findings[0].evidence,
                 "900 ms of that is this line, which takes 20 ms in a typical step"));
}

TEST_CASE("longer batches are slow steps on the usual lines", "[steps]") {
  Job job;
  train(job, in_steps({7, 30, 44, 90}, 300, kUsefulWork), kNothing);

  REQUIRE(findings_of(job) == "slow-steps costs 1200 ms at train.py:20");
  CHECK(contains(job.overview().findings[0].evidence, "90 took 350 ms each"));
  CHECK(contains(job.overview().findings[0].evidence, "The usual lines"));
}

TEST_CASE("what a busy machine or a warm-up does to steps is no finding", "[steps]") {
  Job job;
  SECTION("two steps that take longer on the usual lines") {
    train(job, in_steps({30, 71}, 300, kUsefulWork), kNothing);
    CHECK(slow_steps(job) == Numbers{30, 71});
  }
  SECTION("steps that wait for a CPU") {
    train(
        job,
        [](Thread& main, uint64_t step) {
          if (step % 20 == 5) main.waits_for_cpu(200, kUsefulWork);
        },
        kNothing);
    CHECK(slow_steps(job).size() == 5);
  }
  SECTION("a warm-up") {
    train(job, in_steps({0, 1, 2}, 900, "train@train.py:15"), kNothing);
    CHECK(slow_steps(job).empty());
    CHECK(job.overview().steady.length_ns() == 97 * 50 * kNsPerMs);
  }
  SECTION("a machine that slows down, and stretches all lines alike") {
    for (uint64_t step = 0; step < 100; ++step) {
      job.main().runs(80 + step / 2, kUsefulWork);
      job.main().runs(20 + step / 8, "train@train.py:22" + kOptimizer).marks(MarkKind::kOptimizer);
    }
  }
  SECTION("a line that is slower for a while in the middle") {
    train(job, kNothing, [](Thread& main, uint64_t step) {
      if (step / 30 == 1) main.runs(40, "train@train.py:27");
    });
  }
  CHECK(findings_of(job).empty());
}

TEST_CASE("a line that grows is named, and makes no step slow", "[steps]") {
  Job job;
  train(job, kNothing, [](Thread& main, uint64_t step) { main.runs(step, "train@train.py:27"); });

  CHECK(findings_of(job).starts_with("slowing-down costs 4"));
  CHECK(findings_of(job).ends_with(" ms at train.py:27"));
  CHECK(slow_steps(job).empty());
}

TEST_CASE("the overview's times per step are those of a typical step", "[steps]") {
  Job job;
  train(job, in_steps({7, 30, 44, 90}, 300, kUsefulWork), kNothing);
  const report::Overview overview = job.overview();

  for (const report::Table* table : {&overview.phases, &overview.lines}) {
    CHECK(table->rows.at(0).cells.front() == "40 ms");
    CHECK(table->rows.at(1).cells.front() == "10 ms");
  }
}

}  // namespace
}  // namespace sprof::test
