#include "sampler/gpu/launch_stacks.h"

#include "base/clock.h"

namespace sprof::sampler {
namespace {

// A launch that is captured into a graph never runs by itself.
constexpr uint64_t kLongestQueueNs = 120 * kNsPerSecond;
// Between the records of one graph or batch.
constexpr uint64_t kLongestPauseNs = 3 * kNsPerSecond;
constexpr size_t kMaxLaunches = 4096;
constexpr size_t kMostGuessesForGraph = 16;

}  // namespace

void LaunchStacks::name(uint32_t id, recording::FunctionKind kind, const std::string& text) {
  id %= gpu::kMaxNames;
  if (works_.try_emplace(id, Work{recording::Symbol({kind, text})}).second)
    ids_by_hash_[gpu::hash_of_name(text)] = id;
}

const recording::Symbol* LaunchStacks::work_of(const gpu::Interval& interval) {
  if (works_.count(interval.name) == 0) return nullptr;
  Work& work = works_.at(interval.name);
  work.has_run = true;
  if (interval.is_in_graph != 0 && !std::exchange(work.has_run_in_graph, true))
    graph_works_.push_back(interval.name);
  return &work.symbol;
}

void LaunchStacks::hold(uint32_t launch, const recording::Sample& sample,
                        recording::HeldStack stack, uint32_t feeder) {
  const uint64_t now_ns = monotonic_ns();
  const bool sweeps = now_ns >= next_sweep_ns_ || launches_.size() >= kMaxLaunches;
  // When room is short, the answered ones go first, and then the oldest.
  const bool is_short = launches_.size() >= kMaxLaunches;
  for (auto each = launches_.begin(); sweeps && each != launches_.end();) {
    Launch& held = each->second;
    const bool goes = held.expiry_ns < now_ns || (is_short && held.is_answered);
    if (goes) match_by_name(held);
    each = goes ? launches_.erase(each) : std::next(each);
  }
  if (sweeps) next_sweep_ns_ = now_ns + kNsPerSecond;
  while (is_short && launches_.size() > kMaxLaunches * 7 / 8) {
    match_by_name(launches_.begin()->second);
    launches_.erase(launches_.begin());
  }
  launches_.insert_or_assign(launch, Launch{sample, std::string(sample.region), std::move(stack),
                                            feeder, now_ns + kLongestQueueNs});
}

uint32_t LaunchStacks::describe(const gpu::LaunchMessage& message) {
  const auto held = launches_.find(message.launch);
  if (held == launches_.end()) return 0;
  held->second.message = message;
  return held->second.feeder;
}

void LaunchStacks::answer(const gpu::LaunchTime& time) {
  const auto held = launches_.find(time.launch);
  if (held == launches_.end() || works_.count(time.name) == 0 || time.weight_ns >> 48 != 0) return;
  Work& work = works_.at(time.name);
  work.has_launch = held->second.is_answered = true;
  held->second.expiry_ns = monotonic_ns() + kLongestPauseNs;
  write(held->second, work, time.weight_ns);
}

void LaunchStacks::finish() {
  for (auto& [id, launch] : std::exchange(launches_, {})) match_by_name(launch);
}

void LaunchStacks::write(Launch& launch, const Work& work, uint64_t weight_ns) {
  launch.sample.kind = recording::SampleKind::kGpuLaunch;
  launch.sample.weight = weight_ns;
  launch.sample.region = launch.region;
  launch.stack.emplace_back(work.symbol, 0);
  sink_.add_named(launch.sample, launch.stack);
  launch.stack.pop_back();
}

// For work that ran, but whose records never had a sampled launch's id. Each launch counts as a
// nanosecond: reports scale a kernel's launches to its total, and any that were timed outweigh
// these.
void LaunchStacks::match_by_name(Launch& launch) {
  if (launch.is_answered || launch.message.stands_for == 0 || launch.sample.time_ns > complete_ns_)
    return;
  const auto guess = [&](uint32_t id) {
    const Work& work = works_.at(id);
    if (!work.has_run || work.has_launch) return;
    write(launch, work, launch.message.stands_for);
    sink_.notice(
        "CUPTI did not say which launch some GPU kernels came from, so their time is divided among "
        "your lines by the number of launches. A newer CUDA may fix that");
  };
  if (const auto id = ids_by_hash_.find(launch.message.name_hash); id != ids_by_hash_.end())
    guess(id->second);
  if (launch.message.name_hash != 0) return;
  for (size_t i = 0; i < std::min(graph_works_.size(), kMostGuessesForGraph); ++i)
    guess(graph_works_[next_graph_work_++ % graph_works_.size()]);
}

}  // namespace sprof::sampler
