#include "sampler/stacks/profile_sink.h"

#include <algorithm>

#include "recording/format.h"
#include "recording/markers.h"
#include "sampler/stacks/parallel_frames.h"

namespace sprof::sampler {

namespace marker = recording::marker;
using recording::FunctionKind;
using recording::SampleKind;

ProfileSink::ProfileSink(recording::Writer& writer, uint64_t start_ns, Notify notify)
    : writer_(writer), start_ns_(start_ns), notify_(std::move(notify)) {}

recording::HeldStack ProfileSink::hold_sample(const RawStack& raw, ProgramImage& image,
                                              uint64_t time_ns) {
  build_stack(raw, image, time_ns);
  ++statistics_.samples;
  statistics_.cut_native_stacks += root_sp_ || raw.paused ? 0 : 1;
  statistics_.cut_python_stacks += raw.python_complete ? 0 : 1;
  return held_stack();
}

recording::HeldStack::value_type ProfileSink::hold_marker(std::string_view marker) {
  const recording::StackFrame frame = names_.marker(marker);
  return {*frame.symbol, frame.position};
}

recording::HeldStack ProfileSink::hold(const RawStack& raw, ProgramImage& image) {
  build_stack(raw, image, std::nullopt);
  return held_stack();
}

recording::HeldStack ProfileSink::held_stack() const {
  recording::HeldStack held;
  held.reserve(stack_.size());
  for (const recording::StackFrame& frame : stack_)
    held.emplace_back(*frame.symbol, frame.position);
  return held;
}

void ProfileSink::add_held(recording::Sample sample, const recording::HeldStack& stack,
                           std::string_view leaf) {
  if (sample.weight == 0) return;
  restore(stack);
  stack_.erase(std::ranges::find_if(stack_,
                                    [](const recording::StackFrame& frame) {
                                      const recording::Function& function =
                                          frame.symbol->function();
                                      return function.kind == FunctionKind::kMarker &&
                                             function.name == marker::kKernel;
                                    }),
               stack_.end());
  if (!leaf.empty()) stack_.push_back(names_.wait(leaf));
  write(sample);
}

void ProfileSink::add_named(const recording::Sample& sample, const recording::HeldStack& stack) {
  restore(stack);
  write(sample);
}

void ProfileSink::restore(const recording::HeldStack& stack) {
  stack_.clear();
  for (const auto& [symbol, position] : stack) stack_.push_back({&symbol, position});
}

bool ProfileSink::reaches_root(const RawStack& raw, const ProgramImage& image) {
  return unwind(image.binaries, raw.registers, raw.stack, unwound_);
}

void ProfileSink::add_resources(recording::Resources resources) {
  if (resources.time_ns < start_ns_) return;
  resources.time_ns -= start_ns_;
  writer_.add(resources);
}

void ProfileSink::add_progress(recording::Progress progress) {
  if (progress.time_ns < start_ns_) return;
  progress.time_ns -= start_ns_;
  writer_.add(progress);
}

void ProfileSink::add_unobserved(recording::Sample sample, std::string_view marker) {
  if (sample.weight == 0) return;
  stack_.assign(1, names_.marker(marker));
  write(sample);
}

void ProfileSink::notice(const std::string& text) {
  if (writer_.add_notice(text)) notify_(text);
}

void ProfileSink::build_stack(const RawStack& raw, ProgramImage& image,
                              std::optional<uint64_t> running_at_ns) {
  binaries_.limit_memory();
  names_.limit_memory();
  serves_autograd_ = false;
  if (raw.paused) return stack_.assign(1, names_.marker(marker::kPaused));
  const bool one_eval_per_frame =
      image.interpreter.layout.frame_model == python::FrameModel::kObjects;
  bool native_complete = name_halves(raw, image, running_at_ns);
  serves_autograd_ = std::ranges::any_of(native_, &NamedNativeFrame::starts_autograd_thread);
  const std::string_view spin =
      running_at_ns ? spin_marker(native_, native_complete, raw.waits_for_team) : "";
  if (raw.opens_team) keep_above_team(native_, python_, one_eval_per_frame && native_complete);
  if (raw.owner != nullptr && keep_share(native_, raw.entry_address)) native_complete = true;
  hide_wrappers(native_);

  stack_.clear();
  if (!spin.empty()) {
    stack_.push_back(names_.marker(spin));
  } else {
    add_system_frames(raw);
  }
  const bool whole = native_complete && raw.python_complete;
  merge_stacks({native_, python_, native_complete, raw.python_complete, one_eval_per_frame,
                whole ? recording::StackFrame{} : names_.marker(marker::kCut)},
               stack_);
  if (raw.collecting) mark_collection();
  if (raw.native_only) stack_.push_back(names_.marker(marker::kNativeOnly));
  if (raw.owner != nullptr) {
    stack_.push_back(names_.marker(marker::kParallelWorker));
    for (auto frame = raw.owner->rbegin(); frame != raw.owner->rend(); ++frame) {
      stack_.push_back({&frame->first, frame->second});
    }
  }
  std::ranges::reverse(stack_);
}

bool ProfileSink::name_halves(const RawStack& raw, ProgramImage& image,
                              std::optional<uint64_t> running_at_ns) {
  python_.clear();
  for (const python::Frame& frame : raw.python_frames) {
    const auto known = image.code.resolve(frame);
    python_.push_back({known ? *known : names_.marker(marker::kUnknownPython), frame.anchor,
                       image.code.module_class(frame)});
  }
  native_.clear();
  if (raw.python_only) return true;
  bool complete = reaches_root(raw, image);
  if (image.look_for_unknown_code(binaries_, running_at_ns)) complete = reaches_root(raw, image);
  // Nothing says what lay at the leaf's address, and generated code would be a guess.
  const symbolizer::NativeFrame& leaf = unwound_.front();
  if (leaf.mapping == nullptr && unwound_.size() == 1 &&
      !image.has_generated_code_at(leaf.address)) {
    unwound_.clear();
  }
  root_sp_ = complete ? std::optional(unwound_.back().sp) : std::nullopt;
  for (const symbolizer::NativeFrame& frame : unwound_) names_.add_native(frame, image, native_);
  if (!python_.empty()) {
    image.jit_lines.correct(image, raw.python_frames[0], unwound_, native_, python_[0].frame);
  }
  return complete;
}

void ProfileSink::add_system_frames(const RawStack& raw) {
  for (size_t i = 0; i < raw.system_chain.size(); ++i) {
    const recording::StackFrame frame = names_.system_frame(raw.system_chain[i] - (i == 0 ? 0 : 1));
    if (frame.symbol != nullptr) stack_.push_back(frame);
  }
  if (raw.in_system_mode) stack_.push_back(names_.marker(marker::kKernel));
}

// The interpreter's flag says that some thread is collecting, and the collector's frame says which.
// The marker goes right under the line that set it off.
void ProfileSink::mark_collection() {
  const auto collector =
      std::find_if(native_.rbegin(), native_.rend(),
                   [](const NamedNativeFrame& frame) { return frame.is_collector; });
  if (collector == native_.rend()) return;
  const auto line = std::find_if(
      std::ranges::find(stack_, collector->frame.symbol, &recording::StackFrame::symbol),
      stack_.end(),
      [](const auto& frame) { return frame.symbol->function().kind == FunctionKind::kPython; });
  if (line != stack_.end()) stack_.insert(line, names_.marker(marker::kGarbageCollection));
}

void ProfileSink::write(recording::Sample sample) {
  if (sample.time_ns < start_ns_) return;
  sample.time_ns -= start_ns_;
  // Only a stray write gives such a number, and a reader would drop the rest of the chunk for it.
  if (std::max({sample.time_ns, sample.weight, sample.duration_ns, sample.span_ns,
                sample.weight + static_cast<uint64_t>(sample.wall_excess_ns)}) >
      recording::kMaxAmount) {
    ++statistics_.lost_samples;
    return;
  }
  if (recording::is_cpu_time(sample.kind)) charged_cpu_ns_ += sample.weight;
  if (sample.kind <= SampleKind::kSystemCpu) statistics_.sampled_cpu_ns += sample.weight;
  writer_.add(sample, stack_);
}

}  // namespace sprof::sampler
