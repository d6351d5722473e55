#include "sampler/stacks/profile_sink.h"

#include <algorithm>

#include "recording/format.h"
#include "recording/markers.h"

namespace sprof::sampler {

namespace marker = recording::marker;
using recording::FunctionKind;
using recording::SampleKind;

ProfileSink::ProfileSink(recording::Writer& writer, uint64_t start_ns, Notify notify)
    : writer_(writer), start_ns_(start_ns), notify_(std::move(notify)) {}

ResolvedStack ProfileSink::resolve_sample(const RawStack& raw, ProgramImage& image,
                                          uint64_t time_ns) {
  ResolvedStack stack = resolver_.resolve(raw, image, time_ns);
  ++statistics_.samples;
  statistics_.cut_native_stacks += stack.root.sp || raw.paused ? 0 : 1;
  statistics_.cut_python_stacks += raw.python_complete ? 0 : 1;
  return stack;
}

recording::HeldStack::value_type ProfileSink::hold_marker(std::string_view marker) {
  const recording::StackFrame frame = resolver_.names().marker(marker);
  return {*frame.symbol, frame.position};
}

void ProfileSink::add_held(recording::Sample sample, const recording::HeldStack& stack,
                           std::string_view leaf) {
  if (sample.weight == 0) return;
  const auto system = std::ranges::find_if(stack, [](const auto& frame) {
    const recording::Function& function = frame.first.function();
    return function.kind == FunctionKind::kMarker && function.name == marker::kKernel;
  });
  write(sample, {stack.begin(), system},
        leaf.empty() ? recording::StackFrame{} : resolver_.names().wait(leaf));
}

void ProfileSink::add_named(const recording::Sample& sample, const recording::HeldStack& stack) {
  write(sample, stack, {});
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
  write(sample, {}, resolver_.names().marker(marker));
}

void ProfileSink::notice(const std::string& text) {
  if (writer_.add_notice(text)) notify_(text);
}

void ProfileSink::write(recording::Sample sample,
                        std::span<const recording::HeldStack::value_type> stack,
                        recording::StackFrame leaf) {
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
  frames_.clear();
  for (const auto& [symbol, position] : stack) frames_.push_back({&symbol, position});
  if (leaf.symbol != nullptr) frames_.push_back(leaf);
  writer_.add(sample, frames_);
}

}  // namespace sprof::sampler
