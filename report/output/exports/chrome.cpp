#include "report/output/exports/chrome.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/bytes.h"
#include "base/units.h"
#include "report/analysis/leads.h"
#include "report/facts/stack_facts.h"
#include "report/naming/naming.h"
#include "report/output/exports/frame_class.h"
#include "report/output/exports/quoting.h"
#include "report/output/exports/step_groups.h"

namespace sprof::report {
namespace {

// Shared among the ranks. They make about 20 MB.
constexpr size_t kMostStepSlices = 100'000;
constexpr size_t kMostSlowSteps = 10'000;

auto choose_step_edges(const LoadOptions& options) {
  const size_t ranks =
      std::clamp<size_t>(options.steps ? options.steps->series.size() : 1, 1, 1000);
  return group_steps(options, kMostStepSlices / ranks, kMostSlowSteps / ranks).edges;
}

// The order of a process's tracks. Its threads follow.
enum class Track : int8_t { kSteps = -3, kEvaluation, kPhases };

// From integers, so that the edges of slices meet exactly.
std::string microseconds(uint64_t ns) {
  return fmt::format("{}.{:03}", ns / kNsPerUs, ns % kNsPerUs);
}

// The same pid may come from two hosts, or from before and after an exec.
class UniqueIds {
 public:
  uint32_t claim(uint32_t wanted) {
    if (wanted != 0 && taken_.insert(wanted).second) return wanted;
    return spare_++;
  }

 private:
  std::set<uint32_t> taken_;
  uint32_t spare_ = 10'000'000;  // Above Linux's largest.
};

// The lead threads, if they count steps or run a model. Any other job's phase is "other".
std::set<uint32_t> threads_with_phases(const Selection& selection, const StackFacts& facts) {
  const Profile& profile = selection.profile();
  const std::vector<uint32_t> leads = find_lead_threads(selection, facts);
  std::set<uint32_t> threads;
  selection.for_each_entry([&](const Entry& entry) {
    if (std::ranges::binary_search(leads, entry.thread) &&
        (profile.steps_of(profile.threads[entry.thread].process) != nullptr ||
         facts.of(entry.stack).runs_model())) {
      threads.insert(entry.thread);
    }
  });
  return threads;
}

std::string name_steps(uint64_t first, uint64_t end, const StepSum& sum) {
  if (sum.count > 1) return fmt::format("steps {} to {}", first, end - 1);
  return fmt::format("{}step {}", sum.slow_count != 0 ? "slow " : "", first);
}

class ChromeWriter {
 public:
  ChromeWriter(std::ostream& out, const TimedProfile& timed, const Selection& selection)
      : out_(out),
        timed_(timed),
        selection_(selection),
        profile_(selection.profile()),
        facts_(profile_),
        phased_threads_(threads_with_phases(selection, facts_)),
        step_edges_(choose_step_edges(timed.options())),
        pids_(profile_.processes.size()),
        names_(profile_.frames.size() + profile_.regions.size()) {}

  void write() {
    out_
        << R"({"displayTimeUnit":"ms","baseTimeNanoseconds":)" << profile_.session().start_unix_ns
        << R"(,"otherData":{"command":)" << json_string(command_line(profile_.session().command))
        << R"(,"note":"Slices are merged from samples, so their edges are estimates. Those of steps are measured."})"
        << R"(,"traceEvents":[)";
    timed_.replay(selection_, [&](const TimedSample& sample) {
      add(sample);
      return out_.good();
    });
    leave_gap();
    if (selection_.metric() != Metric::kCpu) {
      for (const GpuDevice& device : profile_.gpu.devices) write_device(device);
    }
    out_ << "\n]}\n";
  }

 private:
  template <typename... Args>
  void write_event(fmt::format_string<Args...> fields, Args&&... args) {
    out_ << std::exchange(separator_, ",\n") << '{'
         << fmt::format(fields, std::forward<Args>(args)...) << '}';
  }

  void name_process(uint32_t pid, const std::string& name) {
    write_event(R"("ph":"M","name":"process_name","pid":{},"args":{{"name":{}}})", pid,
                json_string(name));
  }

  // Returns the fields that put an event on it.
  std::string add_track(uint32_t pid, uint32_t tid, const std::string& name) {
    std::string place = fmt::format(R"("pid":{},"tid":{})", pid, thread_ids_.claim(tid));
    write_event(R"("ph":"M","name":"thread_name",{},"args":{{"name":{}}})", place,
                json_string(name));
    return place;
  }

  std::string add_track_above(uint32_t pid, Track track, const std::string& name) {
    std::string place = add_track(pid, 0, name);
    write_event(R"("ph":"M","name":"thread_sort_index",{},"args":{{"sort_index":{}}})", place,
                static_cast<int>(track));
    return place;
  }

  void write_slice(const std::string& place, std::string_view category, std::string_view name,
                   TimeSpan span, std::string_view arguments = "") {
    write_event(R"("ph":"X","name":"{}","cat":"{}",{},"ts":{},"dur":{},"args":{{{}}})", name,
                category, place, microseconds(span.from_ns), microseconds(span.length_ns()),
                arguments);
  }

  void write_steps(uint32_t pid, const StepSeries& series) {
    const TimeSpan loaded = timed_.options().span_of(series);
    std::string place;
    for (size_t group = 0; group + 1 < step_edges_.size() && out_.good(); ++group) {
      const uint64_t first = std::max(step_edges_[group], step_at(series, loaded.from_ns));
      const uint64_t end = std::min(step_edges_[group + 1], step_at(series, loaded.to_ns));
      const StepSum sum = sum_steps(series, loaded, first, end);
      if (sum.count == 0) continue;
      if (place.empty()) place = add_track_above(pid, Track::kSteps, "Steps");
      write_slice(place, "step", name_steps(first, end, sum),
                  loaded.within({start_of_step(series, first), start_of_step(series, end)}),
                  fmt::format(R"("step":{},"count":{},"wall_ms":{:.6f},"slow":{},"exact":{})",
                              first, sum.count, ratio(sum.wall_ns, sum.count * kNsPerMs),
                              sum.slow_count != 0, sum.is_exact));
    }
    place.clear();
    for (const TimeSpan span : series.evaluations) {
      if (span.within(loaded).length_ns() == 0) continue;
      if (place.empty()) place = add_track_above(pid, Track::kEvaluation, "Evaluation");
      write_slice(place, "evaluation", "evaluation", span.within(loaded));
    }
  }

  void write_counter(uint32_t pid, std::string_view name, std::string_view unit, uint64_t time_ns,
                     double value) {
    write_event(R"("ph":"C","name":"{}","pid":{},"ts":{},"args":{{"{}":{:.1f}}})", name, pid,
                microseconds(time_ns), unit, value);
  }

  void write_device(const GpuDevice& device) {
    const uint32_t pid = process_ids_.claim(0);
    name_process(pid, fmt::format("{} ({})", device.record.name, device.record.uuid.substr(0, 12)));
    const uint64_t bin_ns = device.history.bin_ns();
    const std::vector<uint64_t>& bins = device.history.bins();
    for (size_t bin = profile_.from_ns / bin_ns; bin <= bins.size(); ++bin) {
      write_counter(pid, "GPU busy", "%", bin * bin_ns,
                    bin < bins.size() ? 100 * ratio(bins[bin], bin_ns) : 0);
    }
  }

  uint32_t pid_of(uint32_t process) {
    uint32_t& pid = pids_[process];
    if (pid != 0) return pid;
    pid = process_ids_.claim(profile_.processes[process].pid);
    name_process(pid, process_title(profile_.processes[process]));
    for (const recording::Resources& point : profile_.resources[process].points()) {
      write_counter(pid, "RSS", "MiB", point.time_ns, ratio(point.resident_bytes, kMiB));
    }
    if (const StepSeries* series = profile_.steps_of(process)) write_steps(pid, *series);
    return pid;
  }

  void begin_track(uint32_t index, bool on_gpu) {
    leave_gap();
    track_ = {index, on_gpu};
    now_ns_ = 0;
    const Thread& thread = profile_.threads[index];
    const uint32_t pid = pid_of(thread.process);
    const std::string name =
        on_gpu ? fmt::format("GPU work of {}, summed every {}", thread_title(thread),
                             format_duration(timed_.slice_ns()))
               : thread_title(thread) + ", sampled";
    place_ = add_track(pid, on_gpu ? 0 : thread.tid, name);
    phases_place_.clear();
    if (!on_gpu && phased_threads_.contains(index)) {
      phases_place_ = add_track_above(pid, Track::kPhases,
                                      fmt::format("Phases of {}, sampled", thread_title(thread)));
    }
    const uint32_t recording = profile_.recording_of[thread.process];
    slack_ns_ = on_gpu ? 0 : 2 * profile_.recordings[recording].session.period_ns;
  }

  // Samples are laid end to end, so that slices add up to the report's totals, and a gap is left
  // only where they fall behind the clock by more than sampling explains.
  void add(const TimedSample& sample) {
    const bool on_gpu = sample.metric == Metric::kGpu;
    const Metric metric =
        on_gpu && selection_.metric() == Metric::kWall ? Metric::kGpu : selection_.metric();
    const uint64_t length_ns = sample.entry().weights.of(metric);
    if (length_ns == 0) return;
    if (track_ != std::pair(sample.thread, on_gpu)) begin_track(sample.thread, on_gpu);
    const uint64_t start_ns = on_gpu ? profile_.from_ns + sample.slice * timed_.slice_ns()
                                     : sample.end_ns - std::min(sample.end_ns, length_ns);
    if (open_.empty() || start_ns > now_ns_ + slack_ns_) {
      leave_gap();
      now_ns_ = start_ns;
    }
    selection_.expand(sample.stack, stack_);
    if (sample.region != 0) {
      stack_.insert(stack_.begin(), static_cast<uint32_t>(profile_.frames.size()) + sample.region);
    }
    show(stack_);
    if (!phases_place_.empty()) enter_phase(facts_.phase_of(sample.entry()));
    now_ns_ += length_ns;
  }

  void leave_gap() {
    show({});
    enter_phase(std::nullopt);
  }

  void enter_phase(std::optional<Phase> phase) {
    if (phase == phase_) return;
    if (phase_) write_slice(phases_place_, "phase", name_of(*phase_), {phase_from_ns_, now_ns_});
    phase_ = phase;
    phase_from_ns_ = now_ns_;
  }

  // Separate begin and end events keep a caller above a callee of the same length.
  void show(const std::vector<uint32_t>& stack) {
    const auto shared =
        static_cast<size_t>(std::ranges::mismatch(open_, stack).in1 - open_.begin());
    const std::string time = microseconds(now_ns_);
    const auto write_edge = [&](char phase) {
      write_event(R"("ph":"{}",{},{},"ts":{})", phase, fields_of(open_.back()), place_, time);
    };
    for (; open_.size() > shared; open_.pop_back()) write_edge('E');
    while (open_.size() < stack.size()) {
      open_.push_back(stack[open_.size()]);
      write_edge('B');
    }
  }

  const std::string& fields_of(uint32_t id) {
    std::string& name = names_[id];
    if (!name.empty()) return name;
    const size_t frames = profile_.frames.size();
    return name = fmt::format(
               R"("name":{},"cat":"{}")",
               json_string(id < frames ? brief_label(profile_, id) : profile_.regions[id - frames]),
               id < frames ? style_of(profile_.function_of(id)).id : "region");
  }

  std::ostream& out_;
  const TimedProfile& timed_;
  const Selection& selection_;
  const Profile& profile_;
  StackFacts facts_;
  std::set<uint32_t> phased_threads_;
  std::vector<uint64_t> step_edges_;
  const char* separator_ = "\n";
  UniqueIds process_ids_;
  UniqueIds thread_ids_;
  std::vector<uint32_t> pids_;      // By process; zero until it is named.
  std::vector<std::string> names_;  // Of frames, and then of regions.

  // The track being written: a thread, and whether this is its work on the GPU.
  std::optional<std::pair<uint32_t, bool>> track_;
  std::string place_;
  std::string phases_place_;  // Empty if its phases are not shown.
  std::optional<Phase> phase_;
  uint64_t phase_from_ns_ = 0;
  uint64_t slack_ns_ = 0;
  uint64_t now_ns_ = 0;
  std::vector<uint32_t> open_;
  std::vector<uint32_t> stack_;
};

}  // namespace

void write_chrome(std::ostream& out, const TimedProfile& timed, const Selection& selection) {
  ChromeWriter(out, timed, selection).write();
}

}  // namespace sprof::report
