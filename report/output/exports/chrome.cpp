#include "report/output/exports/chrome.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/bytes.h"
#include "base/units.h"
#include "report/naming/naming.h"
#include "report/output/exports/frame_class.h"
#include "report/output/exports/quoting.h"

namespace sprof::report {
namespace {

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

class ChromeWriter {
 public:
  ChromeWriter(std::ostream& out, const TimedProfile& timed, const Selection& selection)
      : out_(out),
        timed_(timed),
        selection_(selection),
        profile_(selection.profile()),
        pids_(profile_.processes.size()),
        names_(profile_.frames.size() + profile_.regions.size()) {}

  void write() {
    out_ << R"({"displayTimeUnit":"ms","baseTimeNanoseconds":)" << profile_.session().start_unix_ns
         << R"(,"otherData":{"command":)" << json_string(command_line(profile_.session().command))
         << R"(,"note":"Slices are merged from samples, so their edges are estimates."})"
         << R"(,"traceEvents":[)";
    timed_.replay(selection_, [&](const TimedSample& sample) {
      add(sample);
      return out_.good();
    });
    show({});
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
    return pid;
  }

  void begin_track(uint32_t index, bool on_gpu) {
    show({});
    track_ = {index, on_gpu};
    now_ns_ = 0;
    const Thread& thread = profile_.threads[index];
    const uint32_t pid = pid_of(thread.process);
    place_ = fmt::format(R"("pid":{},"tid":{})", pid, thread_ids_.claim(on_gpu ? 0 : thread.tid));
    const std::string name =
        on_gpu ? fmt::format("GPU work of {}, summed every {}", thread_title(thread),
                             format_duration(timed_.slice_ns()))
               : thread_title(thread) + ", sampled";
    write_event(R"("ph":"M","name":"thread_name",{},"args":{{"name":{}}})", place_,
                json_string(name));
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
      show({});
      now_ns_ = start_ns;
    }
    selection_.expand(sample.stack, stack_);
    if (sample.region != 0) {
      stack_.insert(stack_.begin(), static_cast<uint32_t>(profile_.frames.size()) + sample.region);
    }
    show(stack_);
    now_ns_ += length_ns;
  }

  // Separate begin and end events keep a caller above a callee of the same length.
  void show(const std::vector<uint32_t>& stack) {
    const auto shared =
        static_cast<size_t>(std::ranges::mismatch(open_, stack).in1 - open_.begin());
    const std::string time = microseconds(now_ns_);
    const auto write_edge = [&](char phase) {
      write_event(R"("ph":"{}",{},{},"ts":{})", phase, name_of(open_.back()), place_, time);
    };
    for (; open_.size() > shared; open_.pop_back()) write_edge('E');
    while (open_.size() < stack.size()) {
      open_.push_back(stack[open_.size()]);
      write_edge('B');
    }
  }

  const std::string& name_of(uint32_t id) {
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
  const char* separator_ = "\n";
  UniqueIds process_ids_;
  UniqueIds thread_ids_;
  std::vector<uint32_t> pids_;      // By process; zero until it is named.
  std::vector<std::string> names_;  // Of frames, and then of regions.

  // The track being written: a thread, and whether this is its work on the GPU.
  std::optional<std::pair<uint32_t, bool>> track_;
  std::string place_;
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
