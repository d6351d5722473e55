#pragma once

#include <functional>

#include "recording/writer.h"
#include "sampler/frame_names.h"

namespace sprof::sampler {

// One thread at one instant, as it was captured.
struct RawStack {
  Registers registers;
  symbolizer::StackCopy stack;
  std::span<const python::Frame> python_frames{};
  std::span<const uint64_t> kernel_chain{};  // Leaf first.
  bool python_complete = true;
  bool collecting = false;
  bool in_kernel = false;
  bool native_only = false;
};

// Where every source delivers: it unwinds, names and merges stacks, writes them, and keeps count.
class ProfileSink {
 public:
  using Notify = std::function<void(const std::string&)>;

  // `notify` shows a notice to the user. Times given to the sink are on the monotonic clock.
  ProfileSink(recording::Writer& writer, uint64_t start_ns, Notify notify);

  void add_sample(recording::Sample sample, const RawStack& raw, ProgramImage& image);
  // For a weight that is known, but not where it was spent.
  void add_unobserved(recording::Sample sample, std::string_view marker);

  // Tells the user, now and in every report, once.
  void notice(const std::string& text);

  [[nodiscard]] uint32_t new_process_id() { return static_cast<uint32_t>(++statistics_.processes); }
  [[nodiscard]] uint32_t new_thread_id() { return static_cast<uint32_t>(++statistics_.threads); }

  [[nodiscard]] recording::Writer& writer() { return writer_; }
  [[nodiscard]] symbolizer::ModuleCache& modules() { return modules_; }
  [[nodiscard]] recording::Statistics& statistics() { return statistics_; }
  // All CPU time that has a row so far, sampled or not.
  [[nodiscard]] uint64_t charged_cpu_ns() const { return charged_cpu_ns_; }

 private:
  void build_stack(const RawStack& raw, ProgramImage& image);
  void mark_collection();
  void write(recording::Sample sample);

  recording::Writer& writer_;
  uint64_t start_ns_;
  Notify notify_;
  recording::Statistics statistics_;
  uint64_t charged_cpu_ns_ = 0;
  symbolizer::ModuleCache modules_;
  FrameNames names_;
  // Kept between samples for their capacity.
  std::vector<symbolizer::NativeFrame> unwound_;
  std::vector<NamedNativeFrame> native_;
  std::vector<NamedPythonFrame> python_;
  std::vector<recording::StackFrame> stack_;
};

}  // namespace sprof::sampler
