#include "sampler/process_record.h"

#include "base/error.h"
#include "base/files.h"
#include "recording/markers.h"
#include "sampler/python/version_text.h"

namespace sprof::sampler {

namespace wait = recording::wait;
using recording::SampleKind;

ProcessRecord::ProcessRecord(ProfileSink& sink, int pid, int parent_pid)
    : sink_(sink), inner_pid_(static_cast<uint32_t>(pid)) {
  process_.id = sink.new_process_id();
  process_.pid = static_cast<uint32_t>(pid);
  process_.parent_pid = static_cast<uint32_t>(parent_pid);
  sink_.writer().describe(process_);
}

ProcessRecord::~ProcessRecord() {
  for (const auto& [tid, thread] : threads_) sink_.writer().forget_thread(thread.record.id);
  sink_.writer().forget_process(process_.id);
}

std::string ProcessRecord::program_name() const {
  return process_.command.empty() ? "a process" : std::string(base_name(process_.command.front()));
}

void ProcessRecord::set_program(std::vector<std::string> command, std::string directory) {
  if (command.empty() || (command == process_.command && directory == process_.directory)) return;
  process_.command = std::move(command);
  process_.directory = std::move(directory);
  sink_.writer().describe(process_);
}

void ProcessRecord::set_rank(std::string rank) {
  if (rank == process_.rank) return;
  process_.rank = std::move(rank);
  sink_.writer().describe(process_);
}

void ProcessRecord::describe_from_outside() {
  std::vector<std::string> command = read_command(pid());
  if (command.empty()) return;
  set_program(std::move(command), read_link(proc_path(pid(), "cwd")));
  set_rank(read_rank(pid()));
}

void ProcessRecord::set_interpreter(const python::Interpreter& interpreter) {
  const std::string version = python::version_text(interpreter);
  if (std::exchange(process_.python_version, version) != version) sink_.writer().describe(process_);
  if (interpreter.readable()) return;
  sink_.notice(fmt::format(
      "{} runs {}, so its stacks have native frames only; sprof reads CPython 3.{} to 3.{}",
      program_name(),
      version.empty() ? "an unknown Python" : "an unsupported build of Python " + version,
      python::kOldestMinor, python::kNewestMinor));
}

uint32_t ProcessRecord::thread(uint32_t tid, std::string_view name) {
  return entry(tid, name).record.id;
}

ProcessRecord::Thread& ProcessRecord::entry(uint32_t tid, std::string_view name) {
  const auto [found, added] = threads_.try_emplace(tid);
  recording::Thread& thread = found->second.record;
  if (added) thread = {sink_.new_thread_id(), process_.id, tid, {}, tid == inner_pid_};
  if (added || (!name.empty() && name != thread.name)) {
    thread.name = name;
    sink_.writer().describe(thread);
  }
  return found->second;
}

void ProcessRecord::set_python_name(uint32_t tid, const std::string& name) {
  if (name.empty()) return;
  recording::Thread& thread = entry(tid, {}).record;
  // A forked child's first thread would have the name of the one that forked.
  if (thread.main || name == thread.python_name) return;
  thread.python_name = name;
  sink_.writer().describe(thread);
}

void ProcessRecord::end_thread(uint32_t tid) {
  const auto found = threads_.find(tid);
  if (found == threads_.end() || found->second.record.main) return;
  gil_waits_ns_.erase(found->second.record.id);
  sink_.writer().forget_thread(found->second.record.id);
  threads_.erase(found);
}

void ProcessRecord::add_cpu_sample(uint32_t tid, std::string_view name, recording::Sample sample,
                                   const RawStack& raw, ProgramImage& image) {
  if (sample.time_ns < sink_.start_ns()) return;
  Thread& thread = entry(tid, name);
  sample.thread = thread.record.id;
  if (sample.kind == SampleKind::kEvent) return sink_.add_sample(sample, raw, image);

  sample.wall_excess_ns =
      static_cast<int64_t>(thread.wall.charge_sample(sample.weight) - sample.weight);
  sample.holds_gil = raw.holds_gil;
  sink_.add_sample(sample, raw, image);
  sink_.add_to_last_stack({sample.time_ns, sample.thread, SampleKind::kRunnable,
                           thread.wall.take_preempted_ns(), 0, raw.holds_gil, sample.region},
                          raw.paused ? std::string_view() : wait::kCpu);
  if (raw.holds_gil) blame_gil_holder(sample.thread, sample.time_ns, sample.region);
  if (thread.wall.is_in_long_wait()) woken_.insert(tid);
}

void ProcessRecord::add_unsampled(uint32_t thread_id, uint64_t time_ns, uint64_t cpu_ns,
                                  std::string_view marker) {
  sink_.add_unobserved(
      {time_ns, thread_id, SampleKind::kUnsampledCpu, cpu_ns, -static_cast<int64_t>(cpu_ns)},
      marker);
}

WallAccount::Emit ProcessRecord::wall_emitter(uint32_t tid, uint64_t time_ns) {
  return [this, id = thread(tid), time_ns](SampleKind kind, const Wait* wait, uint64_t ns) {
    if (ns != 0) add_wall_time({time_ns, id, kind, ns}, ObservedWait::from(wait));
  };
}

bool ProcessRecord::is_paused() const {
  return regions_ != nullptr && regions_->pause_clock().is_paused();
}

void ProcessRecord::add_wall_time(recording::Sample sample, const ObservedWait* wait) {
  recording::Sample paused = sample;
  if (wait != nullptr) {
    paused.weight = wait->paused.take_part_of(sample.weight);
  } else if (!is_paused()) {
    paused.weight = 0;
  }
  sink_.add_unobserved(paused, recording::marker::kPaused);
  sample.weight -= paused.weight;
  if (sample.weight == 0) return;

  if (sample.kind == SampleKind::kUnsampledWall) {
    return sink_.add_unobserved(sample, recording::marker::kRemainder);
  }
  if (sample.kind == SampleKind::kUnsampledCpu) {
    sample.region = wait->region;
    return sink_.add_held(sample, wait->stack, recording::marker::kSleepCosts);
  }
  const std::string_view reason = wait != nullptr ? wait->reason : wait::kUnread;
  const std::string_view leaf = sample.kind == SampleKind::kRunnable ? wait::kCpu : reason;
  if (wait == nullptr) return sink_.add_held(sample, {}, leaf);
  sample.holds_gil = wait->holds_gil && sample.kind == SampleKind::kBlocked;
  sample.region = wait->region;
  add_shared_wait(sink_, sample, wait->stack, wait->awaits, leaf);
  if (leaf == wait::kGil) gil_waits_ns_[sample.thread] += sample.weight;
  if (sample.holds_gil) blame_gil_holder(sample.thread, sample.time_ns, sample.region);
}

void ProcessRecord::see_same_wait(uint32_t tid, uint64_t time_ns) {
  const ObservedWait* wait = ObservedWait::from(wall(tid).current_wait());
  if (wait != nullptr && regions_ != nullptr) {
    wait->paused.see_again(time_ns, regions_->pause_clock().read_ns(time_ns));
  }
  wall(tid).see_same_wait(time_ns, wall_emitter(tid, time_ns));
  if (wait == nullptr || !wait->holds_gil || gil_waits_ns_.empty() || is_paused()) return;
  sink_.add_held({}, wait->stack, {});
  blame_gil_holder(thread(tid), time_ns, wait->region);
}

// The sink's last stack held the GIL, and stands for whichever did while the others waited.
void ProcessRecord::blame_gil_holder(uint32_t holder_id, uint64_t time_ns,
                                     std::string_view region) {
  std::erase_if(gil_waits_ns_, [&](const auto& waiter) {
    if (waiter.first == holder_id) return false;
    sink_.add_to_last_stack(
        {time_ns, waiter.first, SampleKind::kGilContention, waiter.second, 0, false, region}, {});
    return true;
  });
}

}  // namespace sprof::sampler
