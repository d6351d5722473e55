#include "report/output/info.h"

#include <fmt/format.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/units.h"
#include "recording/markers.h"
#include "report/analysis/quality.h"
#include "report/naming/naming.h"
#include "report/output/json_text.h"

namespace sprof::report {
namespace {

using recording::SampleKind;

bool is_unread(const recording::Segment& segment, uint32_t stack) {
  return stack == 0 ||
         segment.functions[segment.frames[segment.stacks[stack].frame].function].name ==
             recording::wait::kUnread;
}

class InfoCollector final : public recording::Visitor {
 public:
  explicit InfoCollector(RecordingInfo& info) : info_(info) {}

  void on_process(const recording::Process& process) override {
    const std::string& version = process.python_version;
    if (!version.empty() && std::ranges::count(info_.python_versions, version) == 0) {
      info_.python_versions.push_back(version);
    }
  }

  void on_sample(const recording::Sample& sample, uint32_t stack,
                 const recording::Segment& segment) override {
    if (sample.kind == SampleKind::kRunnable) info_.runnable_ns += sample.weight;
    if (sample.kind == SampleKind::kBlocked) {
      info_.blocked_ns += sample.weight;
      if (is_unread(segment, stack)) info_.unread_blocked_ns += sample.weight;
    }
    if (sample.kind == SampleKind::kUserCpu || sample.kind == SampleKind::kSystemCpu) {
      ++info_.cpu_samples;
    }
    if (sample.kind == SampleKind::kSystemCpu) info_.system_cpu_ns += sample.weight;
    if (sample.kind == SampleKind::kUnsampledCpu) info_.unsampled_cpu_ns += sample.weight;
    if (sample.kind == SampleKind::kEvent) info_.events += sample.weight;
  }

 private:
  RecordingInfo& info_;
};

double requested_hz(const RecordingInfo& info) {
  return ratio(kNsPerSecond, info.summary.session.period_ns);
}

// Samples for each second of CPU time.
double achieved_hz(const RecordingInfo& info) {
  return ratio(info.cpu_samples, info.summary.statistics.actual_cpu_ns) * 1e9;
}

std::string start_time(const recording::Session& session) {
  const time_t seconds = to_timespec(session.start_unix_ns).tv_sec;
  tm fields{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", ::gmtime_r(&seconds, &fields));
  return text.data();
}

std::string describe_source(const recording::Summary& summary) {
  if (summary.session.source == "attach") return "attached, stopping one thread at a time";
  if (summary.session.source != "perf") return "CPU timers";
  const uint64_t moved = summary.statistics.threads_moved_to_timer;
  if (moved == 0) return "perf events";
  return fmt::format("perf events; CPU timers for {}", count_of(moved, "thread"));
}

std::string describe_ending(const std::optional<recording::Ending>& ending) {
  if (!ending || ending->unknown) return "not recorded";
  if (ending->signal == 0) return fmt::format("exit status {}", ending->exit_code);
  return fmt::format("signal {} ({})", ending->signal,
                     ::strsignal(static_cast<int>(ending->signal)));
}

}  // namespace

RecordingInfo read_info(const recording::Input& input) {
  RecordingInfo info;
  InfoCollector collector(info);
  recording::Reader reader(input);
  reader.read(collector);
  info.summary = reader.summary();
  return info;
}

void write_info_text(std::ostream& out, const RecordingInfo& info, const TextStyle& style) {
  constexpr size_t kLabelWidth = 14;
  const recording::Session& session = info.summary.session;
  const recording::Statistics& totals = info.summary.statistics;
  const auto line = [&](std::string_view label, const std::string& text) {
    write_wrapped(out, fmt::format("{:{}}{}", label, kLabelWidth, text), style, kLabelWidth);
  };
  const auto of_job = [&](uint64_t ns) {
    return fmt::format("{} ({:.2f}%)", format_duration(ns), 100 * ratio(ns, totals.actual_cpu_ns));
  };

  line("File", fmt::format("{}, {}, format {}, by sprof {}", info.summary.input.name,
                           format_size(info.summary.file_size), info.summary.format_version,
                           session.sprof_version));
  line("Command", command_line(session.command));
  line("Started",
       fmt::format("{} on {}, Linux {}", start_time(session), session.host, session.kernel));
  line("Duration", format_duration(totals.duration_ns));
  line("Ended", describe_ending(info.summary.ending));
  line("Job", count_of(totals.processes, "process") + ", " + count_of(totals.threads, "thread"));
  if (!info.python_versions.empty())
    line("Python", fmt::format("{}", fmt::join(info.python_versions, ", ")));
  line("Source", describe_source(info.summary));
  if (!session.event.empty()) line("Event", format_count(info.events) + " " + session.event);
  line("Rate", fmt::format("{:.0f} Hz requested, {:.1f} Hz achieved", requested_hz(info),
                           achieved_hz(info)));
  line("Samples", fmt::format("{}, and {} lost", format_count(totals.samples),
                              format_count(totals.lost_samples)));
  line("Cut stacks",
       fmt::format("{} native, {} Python; {:.2f}% have all their native frames",
                   format_count(totals.cut_native_stacks), format_count(totals.cut_python_stacks),
                   100 - 100 * ratio(totals.cut_native_stacks, totals.samples)));
  line("CPU time", fmt::format("{} used; {} sampled, of which {} in the kernel",
                               format_duration(totals.actual_cpu_ns), of_job(totals.sampled_cpu_ns),
                               format_duration(info.system_cpu_ns)));
  line("Waits",
       fmt::format("{} blocked, of which {} without a stack; {} waiting for a CPU",
                   format_duration(info.blocked_ns), format_duration(info.unread_blocked_ns),
                   format_duration(info.runnable_ns)));
  line("sprof's cost",
       fmt::format("{} in the job's threads; {} and {} in the recorder", of_job(totals.agent_ns),
                   of_job(totals.recorder_cpu_ns), format_size(totals.recorder_peak_bytes)));
  for (const std::string& notice : info.summary.notices) line("Notice", notice);
}

Json info_fields(const RecordingInfo& info) {
  const recording::Summary& summary = info.summary;
  const recording::Statistics& totals = summary.statistics;
  return {{"file", summary.input.path},
          {"file_bytes", summary.file_size},
          {"format_version", summary.format_version},
          {"sprof_version", summary.session.sprof_version},
          {"command", summary.session.command},
          {"host", summary.session.host},
          {"kernel", summary.session.kernel},
          {"started", start_time(summary.session)},
          {"duration_s", to_seconds(totals.duration_ns)},
          {"complete", summary.ending.has_value()},
          {"exit_code", summary.ending && !summary.ending->unknown && summary.ending->signal == 0
                            ? Json(summary.ending->exit_code)
                            : Json()},
          {"signal",
           summary.ending && summary.ending->signal != 0 ? Json(summary.ending->signal) : Json()},
          {"processes", totals.processes},
          {"threads", totals.threads},
          {"python", info.python_versions},
          {"source", summary.session.source},
          {"threads_moved_to_timer", totals.threads_moved_to_timer},
          {"event", summary.session.event.empty() ? Json() : Json(summary.session.event)},
          {"events", info.events},
          {"requested_hz", requested_hz(info)},
          {"achieved_hz", achieved_hz(info)},
          {"samples", totals.samples},
          {"lost_samples", totals.lost_samples},
          {"cut_native_stacks", totals.cut_native_stacks},
          {"cut_python_stacks", totals.cut_python_stacks},
          {"actual_cpu_s", to_seconds(totals.actual_cpu_ns)},
          {"sampled_cpu_s", to_seconds(totals.sampled_cpu_ns)},
          {"sampled_system_cpu_s", to_seconds(info.system_cpu_ns)},
          {"unsampled_cpu_s", to_seconds(info.unsampled_cpu_ns)},
          {"runnable_s", to_seconds(info.runnable_ns)},
          {"blocked_s", to_seconds(info.blocked_ns)},
          {"unread_blocked_s", to_seconds(info.unread_blocked_ns)},
          {"agent_s", to_seconds(totals.agent_ns)},
          {"recorder_cpu_s", to_seconds(totals.recorder_cpu_ns)},
          {"recorder_peak_bytes", totals.recorder_peak_bytes},
          {"damaged_bytes", summary.damage.bytes},
          {"warnings", list_warnings(summary)}};
}

}  // namespace sprof::report
