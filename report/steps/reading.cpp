#include "report/steps/reading.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "recording/reader.h"
#include "report/steps/counting.h"

namespace sprof::report {
namespace {

using recording::MarkKind;

class MarkCollector final : public recording::Visitor {
 public:
  struct Collected {
    recording::Process process;
    ProcessMarks marks;
    std::map<uint32_t, uint16_t> sources;  // By their ids in the recording.
    std::vector<uint64_t> next;            // By source: the number that its next mark should have.
  };

  explicit MarkCollector(size_t most_marks) : marks_left_(most_marks) {}

  [[nodiscard]] bool wants_samples() const override { return false; }

  void on_process(const recording::Process& process) override {
    processes[process.id].process = process;
  }

  void on_marks(const recording::Marks& record) override {
    Collected& own = processes[record.process];
    own.process.id = record.process;
    if (record.gaps_us.empty() || own.sources.size() > UINT16_MAX) return;
    if (record.gaps_us.size() > marks_left_) throw Error("there are too many steps");
    marks_left_ -= record.gaps_us.size();

    const auto [entry, added] = own.sources.try_emplace(record.source, own.sources.size());
    const uint16_t source = entry->second;
    if (added) {
      own.marks.sources.push_back({record.kind, record.without_gradients, record.off_main_thread});
      own.next.push_back(0);
    }
    const auto add = [&](uint64_t time_us, uint64_t count, bool is_skipped) {
      own.next[source] += count;
      if (count == 0) return;
      own.marks.marks.push_back({time_us * kNsPerUs,
                                 static_cast<uint32_t>(std::min<uint64_t>(count, UINT32_MAX)),
                                 source, is_skipped});
    };
    add(record.gaps_us[0], record.first - std::min(record.first, own.next[source]), true);
    uint64_t time_us = 0;
    for (size_t i = 0; i < record.gaps_us.size(); ++i)
      add(time_us += record.gaps_us[i], record.counts.empty() ? 1 : record.counts[i], false);
  }

  std::map<uint32_t, Collected> processes;  // By id, so parents come first.

 private:
  size_t marks_left_;
};

// A process that only helps has its own loops, such as that of a pool's worker over its images.
void keep_best(std::vector<StepSeries>& all) {
  if (all.empty()) return;
  const StepBasis best = std::ranges::min_element(all, {}, &StepSeries::basis)->basis;
  // One rank alone may call sprof.step().
  std::map<std::string, StepBasis> best_of_rank = {{"", best}};
  for (const StepSeries& series : all) {
    StepBasis& known = best_of_rank.try_emplace(series.process.rank, series.basis).first->second;
    known = std::min(known, series.basis);
  }
  std::erase_if(all, [&](const StepSeries& series) {
    return series.basis != best_of_rank[series.process.rank];
  });
  if (best < MarkKind::kLabel) return;
  std::map<uint32_t, std::string> ranks;  // By pid.
  for (const StepSeries& series : all) ranks[series.process.pid] = series.process.rank;
  std::erase_if(all, [&](const StepSeries& series) {
    const auto parent = ranks.find(series.process.parent_pid);
    return parent != ranks.end() && parent->second == series.process.rank;
  });
}

void add_recording(Steps& steps, uint32_t recording, MarkCollector& collector, uint64_t end_ns) {
  std::vector<StepSeries> found;
  for (auto& [id, own] : collector.processes) {
    ProcessMarks marks = std::move(own.marks);
    std::ranges::stable_sort(marks.marks, {}, &Mark::time_ns);
    if (std::optional<StepSeries> series = count_steps(marks, end_ns)) {
      series->recording = recording;
      series->process = own.process;
      found.push_back(std::move(*series));
    }
  }
  keep_best(found);
  std::ranges::stable_sort(
      found, {}, [](const StepSeries& series) { return leading_number(series.process.rank); });
  for (StepSeries& series : found) {
    steps.followed[{recording, series.process.id}] = static_cast<uint32_t>(steps.series.size());
    steps.series.push_back(std::move(series));
  }

  std::map<uint32_t, uint32_t> by_pid;
  for (const auto& [id, own] : collector.processes) {
    if (const auto parent = by_pid.find(own.process.parent_pid); parent != by_pid.end())
      steps.followed.try_emplace({recording, id}, parent->second);
    if (const auto series = steps.followed.find({recording, id}); series != steps.followed.end())
      by_pid[own.process.pid] = series->second;
  }
}

}  // namespace

Steps read_steps(const std::vector<std::string>& paths, size_t most_marks) {
  Steps steps;
  uint32_t recording = 0;
  for (const recording::Input& input : recording::find_inputs(paths)) {
    recording::Reader reader(input);
    MarkCollector collector(most_marks);
    reader.read(collector);
    add_recording(steps, recording++, collector, reader.summary().statistics.duration_ns);
  }
  return steps;
}

}  // namespace sprof::report
