#include "report/output/exports/speedscope.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/naming/naming.h"
#include "report/output/exports/quoting.h"

namespace sprof::report {
namespace {

// Takes each thread's entries together.
class SpeedscopeWriter {
 public:
  SpeedscopeWriter(std::ostream& out, const Selection& selection)
      : out_(out),
        selection_(selection),
        profile_(selection.profile()),
        frame_numbers_(profile_.frames.size()) {
    out_ << R"({"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"sprof")"
         << R"(,"name":)" << json_string(command_line(profile_.session().command))
         << R"(,"profiles":[)";
  }

  // False once nobody reads on.
  bool add(const Entry& entry) {
    const uint64_t weight = entry.weights.of(selection_.metric());
    if (weight == 0) return true;
    if (!weights_.empty() && entry.thread != thread_) end_thread();
    if (weights_.empty()) begin_thread(entry.thread);
    if (weights_.empty() || entry.stack != last_stack_) write_stack(entry.stack);
    weights_.back() += weight;
    return out_.good();
  }

  void finish() {
    if (!weights_.empty()) end_thread();
    // The viewer refuses a file without a profile.
    if (threads_written_ == 0) {
      out_ << R"({"type":"sampled","name":"no samples","unit":"none","startValue":0,"endValue":0,)"
           << R"("samples":[],"weights":[]})";
    }
    out_ << "],\n\"activeProfileIndex\":" << first_shown_ << R"(,"shared":{"frames":[)";
    for (const uint32_t& frame : frames_) {
      out_ << (&frame == frames_.data() ? "\n" : ",\n") << R"({"name":)"
           << json_string(frame_label(profile_, frame));
      const uint32_t line = profile_.frames[frame].line;
      const std::string& file =
          line != 0 ? source_file(profile_, frame) : profile_.function_of(frame).file;
      if (!file.empty()) out_ << R"(,"file":)" << json_string(file);
      if (line != 0) out_ << R"(,"line":)" << line;
      out_ << '}';
    }
    out_ << "]}}\n";
  }

 private:
  void begin_thread(uint32_t index) {
    thread_ = index;
    const Thread& thread = profile_.threads[index];
    const std::string name =
        fmt::format("{}: {} in {}", metric_name(selection_.metric(), profile_),
                    thread_title(thread), process_title(profile_.processes[thread.process]));
    const std::string_view unit = row_of(selection_.metric()).unit.name;
    out_ << (threads_written_ == 0 ? "\n" : ",\n") << R"({"type":"sampled","name":)"
         << json_string(name) << R"(,"unit":")" << (unit == kPlainCount.name ? "none" : unit)
         << R"(","samples":[)";
  }

  void write_stack(uint32_t id) {
    selection_.expand(id, stack_);
    for (uint32_t& frame : stack_) {
      if (frame_numbers_[frame] == 0) {
        frames_.push_back(frame);
        frame_numbers_[frame] = static_cast<uint32_t>(frames_.size());
      }
      frame = frame_numbers_[frame] - 1;
    }
    out_ << fmt::format("{}\n[{}]", weights_.empty() ? "" : ",", fmt::join(stack_, ","));
    weights_.push_back(0);
    last_stack_ = id;
  }

  void end_thread() {
    uint64_t total = 0;
    for (const uint64_t weight : weights_) total += weight;
    out_ << fmt::format("],\n\"weights\":[{}],\"startValue\":0,\"endValue\":{}}}",
                        fmt::join(weights_, ","), total);
    if (const std::pair interest(profile_.threads[thread_].main, total);
        interest > most_interest_) {
      most_interest_ = interest;
      first_shown_ = threads_written_;
    }
    ++threads_written_;
    weights_.clear();
  }

  std::ostream& out_;
  const Selection& selection_;
  const Profile& profile_;
  std::vector<uint32_t> frames_;         // As the file lists them.
  std::vector<uint32_t> frame_numbers_;  // By frame, counting from 1.
  size_t threads_written_ = 0;
  size_t first_shown_ = 0;
  std::pair<bool, uint64_t> most_interest_;

  uint32_t thread_ = 0;
  uint32_t last_stack_ = 0;
  std::vector<uint32_t> stack_;
  std::vector<uint64_t> weights_;
};

}  // namespace

void write_speedscope(std::ostream& out, const TimedProfile& timed, const Selection& selection) {
  SpeedscopeWriter writer(out, selection);
  timed.replay(selection, [&](const TimedSample& sample) { return writer.add(sample.entry()); });
  writer.finish();
}

void write_merged_speedscope(std::ostream& out, const Selection& selection) {
  std::vector<const Entry*> entries;
  for (const Entry& entry : selection.profile().entries) {
    if (selection.accepts(entry)) entries.push_back(&entry);
  }
  std::ranges::sort(entries, {},
                    [](const Entry* entry) { return std::pair(entry->thread, entry->stack); });
  SpeedscopeWriter writer(out, selection);
  for (const Entry* entry : entries) {
    if (!writer.add(*entry)) return;
  }
  writer.finish();
}

}  // namespace sprof::report
