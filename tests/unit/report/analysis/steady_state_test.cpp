#include "tests/unit/report/job.h"

namespace sprof::test {
namespace {

using enum report::SteadyState::Basis;

// In milliseconds. A stretch is first seen at its first sample, one period in.
using Span = std::tuple<uint64_t, uint64_t, report::SteadyState::Basis>;

Span steady_state_of(Job& job) {
  const report::SteadyState steady = job.overview().steady;
  return {steady.from_ns / kNsPerMs, steady.to_ns / kNsPerMs, steady.basis};
}

void train_step(Job::Thread& main) {
  main.runs(50, kUsefulWork).runs(50, "train@train.py:21" + kBackward);
}

TEST_CASE("the steady state runs from the first step to the last", "[steady]") {
  Job job;
  job.main().repeats(5, train_step).steps(10, train_step).runs(300, "save@train.py:40");

  CHECK(steady_state_of(job) == Span(500, 1500, kFirstStep));
}

TEST_CASE("without steps it begins where the job starts to repeat itself", "[steady]") {
  Job job;
  SECTION("after set-up that lasts longer than the loop") {
    job.main().runs(2000, "load@train.py:3");
  }
  SECTION("after imports that repeat themselves too") {
    job.main().repeats(20, [](Job::Thread& main) {
      main.runs(50, "train@train.py:1" + kImport).runs(50, "train@train.py:2" + kImport);
    });
  }
  SECTION("after a short loop that prepares data") {
    job.main().repeats(
        5, [](Job::Thread& main) { main.runs(10, "load@train.py:3").runs(10, "load@train.py:4"); });
    job.main().runs(1900, "load@train.py:5");
  }
  SECTION("whatever a helper thread repeats") {
    job.main().start_thread().repeats(30, [](Job::Thread& helper) {
      helper.runs(50, "log@train.py:50").runs(50, "log@train.py:51");
    });
    job.main().runs(2000, "load@train.py:3");
  }
  job.main().repeats(10, train_step).runs(400, "Py_FinalizeEx@python");

  CHECK(steady_state_of(job) == Span(2010, 3000, kRepeatedCode));
}

TEST_CASE("one long call is the steady state, and not the short loop after it", "[steady]") {
  Job job;
  job.main().runs(500, "train@train.py:1" + kImport).runs(4000, "solve@train.py:9");
  job.main().repeats(
      4, [](Job::Thread& main) { main.runs(10, "show@train.py:30").runs(10, "show@train.py:31"); });

  CHECK(steady_state_of(job) == Span(510, 4580, kLastingCode));
}

TEST_CASE("a job without Python is taken whole", "[steady]") {
  Job job;
  job.main().runs(1000, "main@a.out");

  CHECK(steady_state_of(job) == Span(0, 1000, kWholeRun));
}

}  // namespace
}  // namespace sprof::test
