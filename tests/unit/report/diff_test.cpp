#include "report/output/diff.h"

#include <cmath>
#include <sstream>

#include "base/text.h"
#include "report/analysis/step_choice.h"
#include "report/output/own_output.h"
#include "report/views/views.h"
#include "tests/unit/report/job.h"

namespace sprof::test {
namespace {

using recording::MarkKind;
using report::Comparison;
using report::DiffAnswer;
using report::Filters;
using Thread = Job::Thread;

const std::string kLoading = "train@train.py:10" + kNextBatch;
const std::string kItem = "Data.__getitem__@train.py:5";

Comparison compare(Job& before, Job& after, const Filters& filters = {},
                   const report::StepChoice& choice = {}) {
  const auto input_of = [&](Job& job) {
    report::DiffInput input{job.paths(), {}, filters};
    choose_steps(input.paths, filters, choice, input.options);
    return input;
  };
  return {input_of(before), input_of(after), [](const auto&) { return report::Metric::kCpu; },
          report::by_symbol, false};
}

std::pair<long, long> ms_of(const std::optional<report::Verdict>& verdict) {
  REQUIRE(verdict);
  return {std::lround(verdict->before_s * 1e3), std::lround(verdict->after_s * 1e3)};
}

std::string top_row(const report::Diff& diff) {
  REQUIRE(diff.rows.size() != 0);
  return diff.rows[0].label + " " +
         std::to_string(std::lround(diff.rows[0].self.difference() * 1e3));
}

bool has_note(const DiffAnswer& answer, std::string_view words) {
  return std::ranges::any_of(answer.notes, [&](const auto& note) { return contains(note, words); });
}

void train(Thread& thread, int steps, uint64_t load_ms, uint64_t forward_ms) {
  thread.steps(steps, [&](Thread& self) {
    self.runs(load_ms, kLoading + ';' + kItem).runs(forward_ms, kUsefulWork);
  });
}

// Four workers use twice the CPU time between them, and the loop waits for them every fourth step.
void train_with_workers(Job& job) {
  for (int worker = 0; worker < 4; ++worker)
    job.main().start_process().runs(800, "_worker_loop@torch/utils/data/_utils/worker.py;" + kItem);
  int step = 0;
  job.main().steps(40, [&](Thread& self) {
    self.waits(step++ % 4 == 3 ? 40 : 0, kLoading + ";[wait: pipe]").runs(30, kUsefulWork);
  });
}

TEST_CASE("workers that use more CPU time to shorten the step are a gain", "[diff]") {
  Job before;
  Job after;
  train(before.main().runs(500, "train@train.py:1" + kImport), 40, 40, 30);
  train_with_workers(after);
  const Comparison comparison = compare(before, after);
  const DiffAnswer& answer = comparison.answer();

  CHECK(ms_of(answer.verdict) == std::pair(70L, 40L));
  CHECK(answer.verdict->high_s < 0);
  CHECK(comparison.table().total.difference() > 0);
  CHECK(top_row(answer.phases) == "data loading -30");
  CHECK(top_row(answer.lines) == "Data.__getitem__ (train.py:5) -40");

  std::ostringstream out;
  write_diff_text(out, answer, comparison.table(), report::DiffLayout::kSummary, {});
  CHECK(out.str().starts_with("Faster: a step took 70.0 ms before and 40.0 ms after (-42.9%"));
  CHECK(report::is_own_output(out.str(), false));
}

TEST_CASE("filters choose a part of the step, or some steps", "[diff]") {
  Job before;
  Job after;
  train(before.main(), 200, 40, 30);
  train(after.main(), 100, 20, 50);

  const Comparison whole = compare(before, after, {.threads = {"main"}});
  CHECK_FALSE(whole.answer().is_part);
  CHECK_FALSE(whole.answer().verdict->is_significant());

  const Comparison forward = compare(before, after, {.phases = {"forward"}});
  CHECK(ms_of(forward.answer().verdict) == std::pair(30L, 50L));
  CHECK(ms_of(forward.answer().step) == std::pair(70L, 70L));
  CHECK(forward.answer().verdict->is_slower_by(0.2));

  const Comparison some = compare(before, after, {}, {.range = report::StepRange{10, 19}});
  CHECK(some.answer().step_counts == std::array<uint64_t, 2>{10, 10});
  CHECK(top_row(compare(before, after, {.focus = {"getitem"}}).answer().lines) ==
        "Data.__getitem__ (train.py:5) -20");
}

TEST_CASE("a filter for what only workers do leaves the verdict to the table", "[diff]") {
  Job job;
  train_with_workers(job);
  const Comparison comparison = compare(job, job, {.focus = {"getitem"}});

  CHECK_FALSE(comparison.answer().verdict);
  CHECK(has_note(comparison.answer(), "select nothing in the main thread"));
}

TEST_CASE("a step is that of the slowest rank, and not the ranks' sum", "[diff]") {
  Job before;
  Job after;
  for (const std::string rank : {"0", "1", "2"}) {
    Thread first = before.main().start_process(rank);
    Thread second = after.main().start_process(rank);
    train(first, 20, 10, 30);
    train(second, 20, rank == "2" ? 40 : 10, 30);
  }
  const Comparison all = compare(before, after);

  CHECK(ms_of(all.answer().verdict) == std::pair(40L, 70L));
  CHECK(top_row(all.answer().phases) == "data loading 10");
  CHECK(ms_of(compare(before, after, {.ranks = {1}}).answer().verdict) == std::pair(40L, 40L));
  CHECK_FALSE(compare(before, after, {.ranks = {7}}).answer().verdict);
}

TEST_CASE("without steps, the run's length counts and not the workers' sum", "[diff]") {
  Job before;
  Job after;
  before.main().runs(2000, "main@job.py:3;work@job.py:1");
  for (int worker = 0; worker < 4; ++worker) after.main().start_thread().runs(900, "work@job.py:1");
  after.main().waits(1000, "main@job.py:3;[wait: lock]");
  const Comparison whole = compare(before, after);

  CHECK(ms_of(whole.answer().verdict) == std::pair(2000L, 1000L));
  CHECK(whole.answer().verdict->high_s < 0);
  CHECK_FALSE(whole.answer().step);
  CHECK(ms_of(compare(before, after, {.per = 10}).answer().step).second <= 100);
}

TEST_CASE("steps on one side only, or of another kind, are pointed out", "[diff]") {
  Job marked;
  Job counted;
  Job plain;
  train(marked.main(), 20, 0, 30);
  counted.main().repeats(
      20, [](Thread& self) { self.runs(60, kUsefulWork).marks(MarkKind::kOptimizer); });
  plain.main().runs(900, kUsefulWork);

  const Comparison bases = compare(marked, counted);
  CHECK(ms_of(bases.answer().verdict) == std::pair(30L, 60L));
  CHECK(has_note(bases.answer(), "sprof.step() before, and by optimizer steps after"));
  CHECK(compare(marked, marked).answer().notes.empty());

  const Comparison one = compare(marked, plain);
  CHECK(ms_of(one.answer().verdict) == std::pair(600L, 900L));
  CHECK(has_note(one.answer(), "Only the run before has steps"));
}

TEST_CASE("waiting for a CPU counts against a job only if it took the CPUs itself", "[diff]") {
  const auto crowded = [](Thread& self) {
    self.runs(30, kUsefulWork).waits_for_cpu(20, kUsefulWork);
  };
  Job before;
  Job by_others;
  Job by_itself;
  train(before.main(), 40, 0, 30);
  by_others.main().steps(40, crowded);
  by_itself.main().start_thread().runs(2000, "spin@train.py:50");
  by_itself.main().steps(40, crowded);

  const Comparison excused = compare(before, by_others);
  CHECK_FALSE(excused.answer().verdict->is_significant());
  CHECK(has_note(excused.answer(), "0% of the time before and 40% after"));
  CHECK(compare(before, by_itself).answer().verdict->is_slower_by(0.4));
}

TEST_CASE("evaluation is no part of a step", "[diff]") {
  const auto run = [](Job& job, uint64_t evaluation_ms) {
    job.main().repeats(4, [&](Thread& epoch) {
      epoch.repeats(10, [](Thread& self) {
        self.marks(MarkKind::kModule).runs(30, kUsefulWork).marks(MarkKind::kOptimizer);
      });
      epoch.repeats(5, [&](Thread& self) {
        self.marks(MarkKind::kModule, 0, true).runs(evaluation_ms, "test@train.py:40" + kForward);
      });
    });
  };
  Job before;
  Job after;
  run(before, 20);
  run(after, 100);
  const Comparison steps = compare(before, after);

  CHECK(ms_of(steps.answer().verdict) == std::pair(30L, 30L));
  CHECK(std::abs(steps.answer().phases.total.difference()) < 0.002);
  CHECK(has_note(steps.answer(), "300 ms before, 1.50 s after"));
  CHECK(compare(before, after, {.phases = {"evaluation"}}).answer().verdict->is_slower_by(1));
}

}  // namespace
}  // namespace sprof::test
