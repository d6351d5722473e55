#include "report/profile_builder.h"

#include <unordered_map>

#include "base/int_map.h"
#include "recording/markers.h"
#include "report/naming.h"
#include "symbolizer/source_lines.h"

namespace sprof::report {
namespace {

using recording::SampleKind;
using recording::Segment;

constexpr uint32_t kUnmapped = ~0U;

template <typename Item>
uint32_t next_index(const std::vector<Item>& items) {
  return static_cast<uint32_t>(items.size());
}

// The slot for `id` in a table that translates a segment's ids.
uint32_t& slot_for(std::vector<uint32_t>& table, uint32_t id) {
  if (id >= table.size()) table.resize(std::max<size_t>(id + 1, 2 * table.size()), kUnmapped);
  return table[id];
}

// A wait is recorded at its end, so it may lie only partly within the span.
uint64_t part_within(const recording::Sample& sample, const LoadOptions& options) {
  if (sample.kind != SampleKind::kBlocked && sample.kind != SampleKind::kUnsampledWall) {
    return sample.time_ns >= options.from_ns && sample.time_ns < options.to_ns ? sample.weight : 0;
  }
  const auto after = [&](uint64_t time_ns) {
    return time_ns == 0
               ? sample.weight
               : std::min(sample.weight, sample.time_ns - std::min(sample.time_ns, time_ns));
  };
  return after(options.from_ns) - after(options.to_ns);
}

std::optional<Weights> weights_of(const recording::Sample& sample, uint64_t weight) {
  Weights weights;
  switch (sample.kind) {
    case SampleKind::kSystemCpu:
      weights.system_ns = weight;
      [[fallthrough]];
    case SampleKind::kUserCpu:
    case SampleKind::kUnsampledCpu:
      weights.cpu_ns = weight;
      weights.wall_ns = weight + sample.wall_excess_ns;
      break;
    case SampleKind::kRunnable:
      weights.wall_ns = weights.runnable_ns = weight;
      break;
    case SampleKind::kBlocked:
      weights.wall_ns = weights.blocked_ns = weight;
      break;
    case SampleKind::kUnsampledWall:
      weights.wall_ns = weight;
      break;
    case SampleKind::kGilContention:
      weights.gil_contention_ns = weight;
      break;
    case SampleKind::kEvent:
      weights.events = weight;
      break;
    default:
      return std::nullopt;
  }
  if (sample.holds_gil) weights.gil_held_ns = weights.wall_ns;
  return weight != 0 ? std::optional(weights) : std::nullopt;
}

class Builder final : public ProfileBuilder {
 public:
  Builder(Profile& profile, const LoadOptions& options, OnEntry on_entry)
      : profile_(profile), options_(options), on_entry_(std::move(on_entry)) {
    profile_.stacks.emplace_back();
    profile_.sources.emplace_back();
    profile_.hidden_frame = marker_frame("[hidden]");
    profile_.no_python_frame = marker_frame("[no Python frame]");
    profile_.no_users_frame = marker_frame("[outside your code]");
    under_python_.push_back(false);
  }

  void begin_recording() override {
    processes_.clear();
    threads_.clear();
    on_segment();
  }

  void on_segment() override {
    segment_functions_.clear();
    segment_frames_.clear();
    segment_stacks_.assign(1, 0);
  }

  void on_process(const recording::Process& process) override {
    const uint32_t index = process_index(process.id);
    profile_.processes[index] = process;
  }

  void on_thread(const recording::Thread& thread) override {
    const uint32_t index = thread_index(thread.id, thread.process);
    profile_.threads[index] = {process_index(thread.process), thread.tid, thread.name, thread.main};
  }

  void on_sample(const recording::Sample& sample, uint32_t stack, const Segment& segment) override {
    if (const auto weights = weights_of(sample, part_within(sample, options_))) {
      on_entry_(sample.time_ns,
                {map_stack(stack, segment), thread_index(sample.thread, 0), *weights});
    }
  }

  void on_resources(const recording::Resources& resources) override {
    if (resources.time_ns < options_.from_ns || resources.time_ns >= options_.to_ns) return;
    const uint32_t index = process_index(resources.process);
    profile_.resources[index].add(resources);
  }

 private:
  // A process or thread whose description was in a damaged chunk stays nameless.
  uint32_t process_index(uint32_t id) {
    const auto [entry, added] = processes_.try_emplace(id, next_index(profile_.processes));
    if (added) {
      profile_.processes.emplace_back();
      profile_.resources.emplace_back();
    }
    return entry->second;
  }

  uint32_t thread_index(uint32_t id, uint32_t process_id) {
    const auto [entry, added] = threads_.try_emplace(id, next_index(profile_.threads));
    if (added) {
      profile_.threads.push_back(
          {process_index(process_id), 0, std::string(recording::marker::kDamaged)});
    }
    return entry->second;
  }

  uint32_t map_stack(uint32_t stack, const Segment& segment) {
    if (stack == 0) return child_of(0, profile_.hidden_frame);
    slot_for(segment_stacks_, stack);
    unmapped_.clear();
    uint32_t known = stack;
    for (; segment_stacks_[known] == kUnmapped; known = segment.stacks[known].parent) {
      unmapped_.push_back(known);
    }
    uint32_t node = segment_stacks_[known];
    for (auto id = unmapped_.rbegin(); id != unmapped_.rend(); ++id) {
      node = segment_stacks_[*id] = child_of(node, map_frame(segment.stacks[*id].frame, segment));
    }
    if (!options_.native_lines || under_python_[node]) return node;
    return child_of(profile_.stacks[node].parent,
                    frame_with_line(segment.stacks[stack].frame, segment));
  }

  uint32_t child_of(uint32_t parent, uint32_t frame) {
    const auto [entry, added] =
        stacks_.try_emplace(pack(parent, frame), next_index(profile_.stacks));
    if (added) {
      profile_.stacks.push_back({parent, frame});
      under_python_.push_back(under_python_[parent] ||
                              profile_.function_of(frame).kind == FunctionKind::kPython);
    }
    return entry->second;
  }

  // Native frames lose their addresses, which makes most stacks repeat.
  uint32_t map_frame(uint32_t id, const Segment& segment) {
    uint32_t& frame = slot_for(segment_frames_, id);
    if (frame != kUnmapped) return frame;
    const Segment::Frame& recorded = segment.frames[id];
    uint32_t& function = slot_for(segment_functions_, recorded.function);
    if (function == kUnmapped) function = map_function(segment.functions[recorded.function]);
    const bool is_python = profile_.functions[function].kind == FunctionKind::kPython;
    return frame =
               intern_frame({function, is_python ? static_cast<uint32_t>(recorded.position) : 0});
  }

  uint32_t frame_with_line(uint32_t id, const Segment& segment) {
    const uint32_t plain = map_frame(id, segment);
    const recording::Function& function = segment.functions[segment.frames[id].function];
    const auto line = source_lines_.find(function.file, function.build_id,
                                         function.start + segment.frames[id].position);
    if (!line) return plain;
    const auto [source, added] = sources_.try_emplace(line->file, next_index(profile_.sources));
    if (added) profile_.sources.push_back(line->file);
    return intern_frame({profile_.frames[plain].function, line->line, source->second});
  }

  uint32_t intern_frame(const Frame& frame) {
    const auto [entry, added] = frames_.try_emplace(
        {pack(frame.function, frame.line), frame.native_source}, next_index(profile_.frames));
    if (added) profile_.frames.push_back(frame);
    return entry->second;
  }

  // Every segment repeats most names, and demangling is slow.
  uint32_t map_function(const recording::Function& recorded) {
    const auto key_of = [](FunctionKind kind, const std::string& name, const std::string& file) {
      return std::to_string(static_cast<int>(kind)) + '\0' + name + '\0' + file;
    };
    const auto [known, is_new] = by_recorded_name_.try_emplace(key_of(
        recorded.kind, recorded.name.empty() ? std::to_string(recorded.start) : recorded.name,
        recorded.file));
    if (!is_new) return known->second;
    Function function = describe_function(recorded, options_.full_names);
    const auto [entry, added] = by_shown_name_.try_emplace(
        key_of(function.kind, function.name, function.file), next_index(profile_.functions));
    if (added) profile_.functions.push_back(std::move(function));
    return known->second = entry->second;
  }

  uint32_t marker_frame(const std::string& name) {
    return intern_frame({map_function({FunctionKind::kMarker, name})});
  }

  Profile& profile_;
  LoadOptions options_;
  OnEntry on_entry_;
  symbolizer::SourceLines source_lines_;

  // Indexes into the profile.
  std::unordered_map<std::string, uint32_t> by_recorded_name_;
  std::unordered_map<std::string, uint32_t> by_shown_name_;
  std::unordered_map<std::string, uint32_t> sources_;
  IntPairMap<uint32_t> frames_;
  IntMap<uint32_t> stacks_;
  std::vector<bool> under_python_;

  // From the ids of the current recording and segment.
  IntMap<uint32_t> processes_;
  IntMap<uint32_t> threads_;
  std::vector<uint32_t> segment_functions_;
  std::vector<uint32_t> segment_frames_;
  std::vector<uint32_t> segment_stacks_;
  std::vector<uint32_t> unmapped_;
};

}  // namespace

std::unique_ptr<ProfileBuilder> ProfileBuilder::create(Profile& profile, const LoadOptions& options,
                                                       OnEntry on_entry) {
  return std::make_unique<Builder>(profile, options, std::move(on_entry));
}

}  // namespace sprof::report
