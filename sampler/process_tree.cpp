#include "sampler/process_tree.h"

#include <unistd.h>

#include <algorithm>

#include "base/clock.h"

namespace sprof::sampler {

ProcessTree::ProcessTree(ProfileSink& sink, const SamplingPlan& plan, int root_pid, bool from_start)
    : sink_(sink),
      plan_(plan),
      root_pid_(root_pid),
      last_pid_(plan.attached ? last_pid() : root_pid),
      has_begun_(from_start) {
  add(root_pid, read_status(root_pid).value_or(TaskStatus{}).parent_pid);
  // Pids wrap around, so a child's may be lower than its parent's.
  for (size_t known = 0;
       plan.attached && std::exchange(known, processes_.size()) != processes_.size();) {
    for (const int pid : list_processes()) consider(pid);
  }
}

void ProcessTree::begin() {
  if (std::exchange(has_begun_, true)) return;
  inspect();
  for (auto& [pid, process] : processes_) {
    process.begin_late();
    children_cpu_ns_[pid] = std::max(children_cpu_ns_[pid], reaped_cpu_ns(pid));
  }
  cpu_before_ns_ = observed_cpu_ns();
}

uint64_t ProcessTree::look() {
  uint64_t next_ns = ~0ULL;
  for (auto& [pid, process] : processes_) next_ns = std::min(next_ns, process.look(look_budget_));
  return next_ns;
}

void ProcessTree::snapshot() {
  for (auto& [pid, process] : processes_) process.snapshot();
}

void ProcessTree::record_resources() {
  for (auto& [pid, process] : processes_) process.record_resources();
}

void ProcessTree::add_poll_targets(std::vector<pollfd>& targets) const {
  // poll refuses more entries than `ulimit -n`, even unused ones.
  for (const auto& [pid, process] : processes_) {
    if (process.exit_fd() >= 0) targets.push_back({process.exit_fd(), POLLIN, 0});
  }
}

void ProcessTree::note_exits(std::span<const pollfd> targets) {
  auto target = targets.begin();
  for (auto& [pid, process] : processes_) {
    if (process.exit_fd() >= 0 && target++->revents != 0) process.note_exit();
  }
}

void ProcessTree::end_wall_time() {
  for (auto& [pid, process] : processes_) process.end_wall_time();
}

void ProcessTree::admit(AgentArrival arrival, GpuSession& gpu) {
  const auto known = processes_.find(arrival.pid);
  if (known != processes_.end()) return known->second.adopt_agent(std::move(arrival.shared), gpu);
  const auto status = read_status(arrival.pid);
  add(arrival.pid, status ? status->parent_pid : 0).adopt_agent(std::move(arrival.shared), gpu);
}

void ProcessTree::expect_agents(AgentListener& listener, GpuSession& gpu) {
  listener_ = &listener;
  gpu_ = &gpu;
}

void ProcessTree::admit_waiting_agents() {
  if (listener_ == nullptr) return;
  for (AgentArrival& arrival : listener_->take_arrivals()) admit(std::move(arrival), *gpu_);
}

double ProcessTree::drain() {
  double load = 0;
  for (auto& [pid, process] : processes_) load = std::max(load, process.drain());
  return load;
}

void ProcessTree::inspect() {
  look_budget_.earn(monotonic_ns(), observed_cpu_ns());
  const bool tasks_were_created = discover();
  std::vector<int> gone;
  for (auto& [pid, process] : processes_) {
    if (process.inspect(tasks_were_created)) continue;
    root_is_gone_ |= pid == root_pid_;
    if (pid != root_pid_) gone.push_back(pid);
  }
  if (gone.empty()) return;
  admit_waiting_agents();
  // Newest first, so that children are retired while their parents are still known.
  std::for_each(gone.rbegin(), gone.rend(), [&](int pid) { retire(pid); });
  // What was last seen of a child falls short of what its parent collected.
  for (auto& [pid, cpu_ns] : children_cpu_ns_) cpu_ns = std::max(cpu_ns, reaped_cpu_ns(pid));
}

uint64_t ProcessTree::observed_cpu_ns() const {
  uint64_t total = orphan_cpu_ns_;
  for (const auto& [pid, cpu_ns] : children_cpu_ns_) total += cpu_ns;
  for (const auto& [pid, process] : processes_) total += process.cpu_ns();
  return total - std::min(total, cpu_before_ns_);
}

uint64_t ProcessTree::finish(std::optional<uint64_t> root_usage_ns) {
  inspect();
  uint64_t actual_ns = root_usage_ns.value_or(0) + orphan_cpu_ns_;
  for (auto& [pid, process] : processes_) {
    process.finish();
    if (pid != root_pid_) actual_ns += process.cpu_ns() + children_cpu_ns_[pid];
  }
  if (!has_begun_) {
    sink_.notice("the job ended before --delay was over, so nothing was recorded");
    return 0;
  }
  actual_ns = std::max(actual_ns - std::min(actual_ns, cpu_before_ns_), observed_cpu_ns());
  // The remainder is that of the whole run, so it would distort a recording of its last part.
  if (!sink_.writer().has_dropped_old_data()) {
    processes_.at(root_pid_).charge_remainder(actual_ns -
                                              std::min(actual_ns, sink_.charged_cpu_ns()));
  }
  return actual_ns;
}

// Pids are handed out in order, so while none is created this costs one small read.
bool ProcessTree::discover() {
  constexpr int kMaxPidsToTry = 2048;
  const int newest = last_pid();
  const int previous = std::exchange(last_pid_, newest);
  if (newest != 0 && newest >= previous && newest - previous <= kMaxPidsToTry) {
    for (int tid = previous + 1; tid <= newest; ++tid) consider(tid);
    return newest != previous;
  }
  if (newest == 0 && monotonic_ns() < next_full_scan_ns_) return false;
  next_full_scan_ns_ = monotonic_ns() + kNsPerSecond;
  for (const int pid : list_processes()) consider(pid);
  return true;
}

void ProcessTree::consider(int tid) {
  // Only a process has a process clock, which is much cheaper to try than its status.
  if (processes_.count(tid) != 0 || tid == ::getpid() || !process_cpu_ns(tid)) return;
  const auto status = read_status(tid);
  if (status && status->pid == tid && processes_.count(status->parent_pid) != 0) {
    add(tid, status->parent_pid);
  }
}

JobProcess& ProcessTree::add(int pid, int parent_pid) {
  return processes_.try_emplace(pid, sink_, plan_, pid, parent_pid).first->second;
}

void ProcessTree::retire(int pid) {
  JobProcess& process = processes_.at(pid);
  process.finish();
  const uint64_t tree_cpu_ns = process.cpu_ns() + children_cpu_ns_[pid];
  const bool has_parent = processes_.count(process.parent_pid()) != 0;
  (has_parent ? children_cpu_ns_[process.parent_pid()] : orphan_cpu_ns_) += tree_cpu_ns;
  children_cpu_ns_.erase(pid);
  processes_.erase(pid);
}

}  // namespace sprof::sampler
