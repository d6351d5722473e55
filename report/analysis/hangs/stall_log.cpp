#include "report/analysis/hangs/stall_log.h"

#include "recording/markers.h"
#include "report/frameworks/long_work.h"
#include "report/loading/input_stream.h"

namespace sprof::report {

std::vector<uint64_t> find_last_marks(const Steps& steps, size_t recordings) {
  std::vector<uint64_t> times_ns(recordings);
  for (const StepSeries& series : steps.series) {
    if (series.recording >= times_ns.size()) times_ns.resize(series.recording + 1);
    times_ns[series.recording] = std::max(times_ns[series.recording], series.last_mark_ns);
  }
  return times_ns;
}

StallLog::StallLog(const std::vector<recording::Input>& inputs, const LoadOptions& options)
    : last_marks_ns(find_last_marks(*options.steps, 0)) {
  const LoadOptions whole{.steps = options.steps,
                          .your_code = options.your_code,
                          .with_arguments = options.with_arguments,
                          .most_nodes = options.most_nodes,
                          .on_read = options.on_read};
  stream_inputs(profile, inputs, whole,
                [this](uint64_t time_ns, const Entry& entry) { add(time_ns, entry); });
  for (const Function& function : profile.functions) {
    const bool has_python_name =
        function.kind == FunctionKind::kPython || function.kind == FunctionKind::kMethod;
    names_long_work.push_back(has_python_name && report::names_long_work(function.name));
  }
}

void StallLog::add(uint64_t time_ns, const Entry& entry) {
  const uint64_t wall_ns = entry.weights.wall_ns;
  const uint32_t process = profile.threads[entry.thread].process;
  const StepSeries* series = wall_ns != 0 ? profile.steps_followed_by(process) : nullptr;
  if (series == nullptr) return;
  const StackFact fact = facts.of(entry.stack);
  if (fact.has(tag::kParallelWorker)) return;
  const TimeSpan span = TimeSpan{time_ns - std::min(time_ns, wall_ns), time_ns}.within(
      {last_marks_ns[series->recording]});
  if (span.length_ns() != 0) {
    Stay& stay = threads[entry.thread].stalled[entry.stack];
    stay.weights += {.cpu_ns = entry.weights.cpu_ns,
                     .wall_ns = span.length_ns(),
                     .runnable_ns = entry.weights.runnable_ns,
                     .blocked_ns = std::min(entry.weights.blocked_ns, span.length_ns())};
    stay.span = {std::min(stay.span.from_ns, span.from_ns), std::max(stay.span.to_ns, span.to_ns)};
    stay.region = entry.region;
    return;
  }
  // The first step's start is a guess, so its samples may be of what comes before the loop.
  const uint64_t from_ns = series->runs.size() > 1 ? series->runs[0].end_ns : series->start_ns;
  if (series->process.id != profile.processes[process].id || fact.python_stack == 0 ||
      time_ns <= from_ns || time_ns > std::min(series->last_mark_ns, series->runs.back().end_ns)) {
    return;
  }
  ThreadLog& log = threads[entry.thread];
  ThreadLog::InSteps& in_steps = log.in_steps[fact.python_stack];
  in_steps.ns += wall_ns;
  if (is_typical(entry.part)) in_steps.typical_ns += wall_ns;
  const Function& leaf = profile.function_of(profile.stacks[entry.stack].frame);
  log.has_worked |= fact.users_stack != 0 && leaf.name != recording::wait::kLock;
  if (fact.runs_model()) log.model_ns += wall_ns;
}

std::optional<uint32_t> StallLog::lead_of(const StepSeries& series) const {
  std::optional<uint32_t> lead;
  std::tuple<uint64_t, bool, bool> best;
  for (const auto& [thread, log] : threads) {
    if (profile.steps_of(profile.threads[thread].process) != &series) continue;
    // A main thread that only waits for the one with the loop stays at one lock.
    const bool is_main = profile.threads[thread].main;
    const std::tuple merit((is_main ? 3 : 1) * log.model_ns,
                           log.in_steps.size() > 1 || log.has_worked, is_main);
    if (lead && merit <= best) continue;
    lead = thread;
    best = merit;
  }
  return lead;
}

std::vector<uint32_t> StallLog::helpers_of(uint32_t lead) const {
  const StepSeries* series = profile.steps_of(profile.threads[lead].process);
  std::vector<uint32_t> helpers;
  for (const auto& [thread, log] : threads) {
    if (thread != lead && profile.steps_followed_by(profile.threads[thread].process) == series)
      helpers.push_back(thread);
  }
  return helpers;
}

}  // namespace sprof::report
