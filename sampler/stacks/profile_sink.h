#pragma once

#include <functional>

#include "recording/writer.h"
#include "sampler/stacks/frame_names.h"

namespace sprof::sampler {

// One thread at one instant, as it was captured.
struct RawStack {
  Registers registers;
  symbolizer::StackCopy stack;
  std::span<const python::Frame> python_frames{};
  std::span<const uint64_t> system_chain{};  // Leaf first.
  bool python_complete = true;
  bool holds_gil = false;
  bool collecting = false;
  bool in_system_mode = false;
  bool native_only = false;
  bool paused = false;  // Nothing was captured.

  // The stack that this thread works for, and where on its own the work begins, if that is known.
  const recording::HeldStack* owner = nullptr;
  uint64_t entry_address = 0;
  bool opens_team = false;  // It is an owner, as it was when it gave work to a team.
  bool waits_for_team = false;
  bool python_only = false;
};

// Where every source delivers: it unwinds, names and merges stacks, writes them, and keeps count.
class ProfileSink {
 public:
  using Notify = std::function<void(const std::string&)>;

  // `notify` shows a notice to the user. Times given to the sink are on the monotonic clock.
  ProfileSink(recording::Writer& writer, uint64_t start_ns, Notify notify);

  // Counts a sample of a running thread, which will get its weight later.
  [[nodiscard]] recording::HeldStack hold_sample(const RawStack& raw, ProgramImage& image,
                                                 uint64_t time_ns);
  [[nodiscard]] recording::HeldStack::value_type hold_marker(std::string_view marker);

  // For a stack that will get its weight later.
  [[nodiscard]] recording::HeldStack hold(const RawStack& raw, ProgramImage& image);
  // For time that was not spent in system mode, under a wait's leaf if one is given.
  void add_held(recording::Sample sample, const recording::HeldStack& stack, std::string_view leaf);
  [[nodiscard]] bool reaches_root(const RawStack& raw, const ProgramImage& image);
  // Where the last stack's root frame lies; nothing if it was not reached.
  [[nodiscard]] std::optional<uint64_t> stack_root_sp() const { return root_sp_; }

  // Whether the last stack was that of a thread that runs the autograd engine for others.
  [[nodiscard]] bool stack_serves_autograd() const { return serves_autograd_; }

  // For a stack that is whole as it is.
  void add_named(const recording::Sample& sample, const recording::HeldStack& stack);
  void add_resources(recording::Resources resources);
  void add_progress(recording::Progress progress);
  // For a weight that is known, but not where it was spent.
  void add_unobserved(recording::Sample sample, std::string_view marker);

  // Tells the user, now and in every report, once.
  void notice(const std::string& text);

  // Samples from before this time are dropped.
  [[nodiscard]] uint64_t start_ns() const { return start_ns_; }

  [[nodiscard]] uint32_t new_process_id() { return static_cast<uint32_t>(++statistics_.processes); }
  [[nodiscard]] uint32_t new_thread_id() { return static_cast<uint32_t>(++statistics_.threads); }

  [[nodiscard]] recording::Writer& writer() { return writer_; }
  [[nodiscard]] symbolizer::BinaryCache& binaries() { return binaries_; }
  [[nodiscard]] recording::Statistics& statistics() { return statistics_; }
  // All CPU time that has a row so far, sampled or not.
  [[nodiscard]] uint64_t charged_cpu_ns() const { return charged_cpu_ns_; }

 private:
  void build_stack(const RawStack& raw, ProgramImage& image, std::optional<uint64_t> running_at_ns);
  // Returns whether the native frames are complete.
  bool name_halves(const RawStack& raw, ProgramImage& image, std::optional<uint64_t> running_at_ns);
  void add_system_frames(const RawStack& raw);
  [[nodiscard]] recording::HeldStack held_stack() const;
  void restore(const recording::HeldStack& stack);
  void mark_collection();
  void write(recording::Sample sample);

  recording::Writer& writer_;
  uint64_t start_ns_;
  Notify notify_;
  recording::Statistics statistics_;
  uint64_t charged_cpu_ns_ = 0;
  std::optional<uint64_t> root_sp_;
  bool serves_autograd_ = false;
  symbolizer::BinaryCache binaries_;
  FrameNames names_;
  // Kept between samples for their capacity.
  std::vector<symbolizer::NativeFrame> unwound_;
  std::vector<NamedNativeFrame> native_;
  std::vector<NamedPythonFrame> python_;
  std::vector<recording::StackFrame> stack_;
};

}  // namespace sprof::sampler
