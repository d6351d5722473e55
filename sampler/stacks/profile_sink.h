#pragma once

#include <functional>

#include "recording/writer.h"
#include "sampler/stacks/stack_resolver.h"

namespace sprof::sampler {

// Where every source delivers: it writes samples, and keeps count.
class ProfileSink {
 public:
  using Notify = std::function<void(const std::string&)>;

  // `notify` shows a notice to the user. Times given to the sink are on the monotonic clock.
  ProfileSink(recording::Writer& writer, uint64_t start_ns, Notify notify);

  // Resolves and counts a sample of a running thread, which will get its weight later.
  [[nodiscard]] ResolvedStack resolve_sample(const RawStack& raw, ProgramImage& image,
                                             uint64_t time_ns);
  [[nodiscard]] recording::HeldStack::value_type hold_marker(std::string_view marker);

  // For time that was not spent in system mode, under a wait's leaf if one is given.
  void add_held(recording::Sample sample, const recording::HeldStack& stack, std::string_view leaf);
  // For a stack that is whole as it is.
  void add_named(const recording::Sample& sample, const recording::HeldStack& stack);
  void add_resources(recording::Resources resources);
  void add_progress(recording::Progress progress);
  // For a weight that is known, but not where it was spent.
  void add_unobserved(recording::Sample sample, std::string_view marker);

  // Tells the user, now and in every report, once.
  void notice(const std::string& text);

  void note_lack_of_memory() { has_lacked_memory_ = true; }
  [[nodiscard]] bool has_lacked_memory() const { return has_lacked_memory_; }

  // Samples from before this time are dropped.
  [[nodiscard]] uint64_t start_ns() const { return start_ns_; }

  [[nodiscard]] uint32_t new_process_id() { return static_cast<uint32_t>(++statistics_.processes); }
  [[nodiscard]] uint32_t new_thread_id() { return static_cast<uint32_t>(++statistics_.threads); }

  [[nodiscard]] recording::Writer& writer() { return writer_; }
  [[nodiscard]] StackResolver& resolver() { return resolver_; }
  [[nodiscard]] recording::Statistics& statistics() { return statistics_; }
  // All CPU time that has a row so far, sampled or not.
  [[nodiscard]] uint64_t charged_cpu_ns() const { return charged_cpu_ns_; }

 private:
  // Leaves out a leaf without a symbol.
  void write(recording::Sample sample, std::span<const recording::HeldStack::value_type> stack,
             recording::StackFrame leaf);

  recording::Writer& writer_;
  uint64_t start_ns_;
  Notify notify_;
  recording::Statistics statistics_;
  uint64_t charged_cpu_ns_ = 0;
  bool has_lacked_memory_ = false;
  StackResolver resolver_;
  std::vector<recording::StackFrame> frames_;  // Kept between samples only for its capacity.
};

}  // namespace sprof::sampler
