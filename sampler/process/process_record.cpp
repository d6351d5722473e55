#include "sampler/process/process_record.h"

#include "base/error.h"
#include "base/files.h"
#include "recording/markers.h"
#include "recording/program_name.h"
#include "sampler/cpython/version_text.h"

namespace sprof::sampler {

namespace wait = recording::wait;
using recording::SampleKind;

ProcessRecord::ProcessRecord(ProfileSink& sink, JobAccounts& job, int pid, int parent_pid)
    : sink_(sink), job_(job), inner_pid_(static_cast<uint32_t>(pid)), payments_(sink) {
  process_.id = sink.new_process_id();
  process_.pid = static_cast<uint32_t>(pid);
  process_.parent_pid = static_cast<uint32_t>(parent_pid);
  sink_.writer().describe(process_);
  listing_ = {nullptr, [&sink, id = process_.id](void*) { sink.writer().forget_process(id); }};
}

std::string ProcessRecord::program_name() const {
  if (process_.command.empty()) return "a process";
  return std::string(base_name(recording::program_and_script(process_.command).front()));
}

void ProcessRecord::set_program(std::vector<std::string> command, std::string directory) {
  if (command.empty() || (command == process_.command && directory == process_.directory)) return;
  process_.command = std::move(command);
  process_.directory = std::move(directory);
  sink_.writer().masker().learn_from(read_environment(pid()));
  sink_.writer().describe(process_);
}

void ProcessRecord::update_rank() {
  std::string rank = rank_claims_.rank();
  if (rank == process_.rank) return;
  process_.rank = std::move(rank);
  sink_.writer().describe(process_);
}

void ProcessRecord::set_parent_pid(uint32_t parent_pid) {
  if (process_.parent_pid != 0 || inner_pid_ != process_.pid) return;
  process_.parent_pid = parent_pid;
  sink_.writer().describe(process_);
}

void ProcessRecord::describe_from_outside() {
  std::vector<std::string> command = read_command(pid());
  if (command.empty()) return;
  set_program(std::move(command), read_link(proc_path(pid(), "cwd")));
  rank_claims_.begin_program(read_rank(pid()));
  update_rank();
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
  if (added) {
    thread = {sink_.new_thread_id(), process_.id, tid, {}, tid == inner_pid_};
    found->second.listing = {nullptr, [&sink = sink_, id = thread.id, process = listing_](void*) {
                               sink.writer().forget_thread(id);
                             }};
  }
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

ThreadAccount& ProcessRecord::open_account(uint32_t tid, uint64_t start_ns,
                                           SchedulerCounters base) {
  Thread& thread = entry(tid, {});
  const uint32_t id = thread.record.id;
  thread.first_name = thread.record.name;
  thread.account.emplace(
      job_, id, start_ns, base,
      [this, id](Account account, const Sighting& share) { payments_.pay(id, account, share); });
  thread.account->ledger().show_sightings([this, tid](const Sighting& sighting) {
    if (watch_) watch_(tid, sighting);
  });
  return *thread.account;
}

ThreadAccount* ProcessRecord::account(uint32_t tid) {
  const auto found = threads_.find(tid);
  if (found == threads_.end()) return nullptr;
  std::optional<ThreadAccount>& account = found->second.account;
  return account ? &*account : nullptr;
}

void ProcessRecord::end_thread(uint32_t tid, const Ledger::End& end) {
  const auto found = threads_.find(tid);
  if (found == threads_.end()) return;
  Thread& thread = found->second;
  const recording::Thread& record = thread.record;
  if (thread.account) {
    ThreadAccount::Promise promise;
    if (payments_.owes_lost()) {
      thread.account->ledger().expect_remainder();
    } else if (!payments_.is_paused()) {
      promise = [&](uint64_t ns) {
        return payments_.promise(record.id, end.time_ns, ns, thread.listing);
      };
    }
    std::string name = record.python_name.empty() ? thread.first_name : record.python_name;
    std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
    // Only the address within its page is the same in every process.
    thread.account->close(
        end, fmt::format("{} {} {}", program_name(), thread.first_function % kPageSize, name),
        promise);
    thread.account.reset();
  }
  if (record.main) return;
  gil_waits_ns_.erase(record.id);
  threads_.erase(found);
}

void ProcessRecord::close_accounts(uint64_t end_ns) {
  is_closed_ = true;
  std::vector<uint32_t> open;
  for (const auto& [tid, thread] : threads_) {
    if (thread.account) open.push_back(tid);
  }
  for (const uint32_t tid : open) end_thread(tid, {end_ns});
}

void ProcessRecord::settle(uint64_t now_ns) {
  for (auto& [tid, thread] : threads_) {
    if (thread.account) settle(*thread.account, now_ns);
  }
}

void ProcessRecord::settle(ThreadAccount& account, uint64_t now_ns) {
  if (payments_.owes_lost() || payments_.remainder_name() == recording::marker::kNoAgent) {
    account.ledger().expect_remainder();
  }
  account.settle(now_ns);
}

// The message about a thread's start may have been lost.
ThreadAccount* ProcessRecord::account_for(uint32_t tid, const CpuSample& taken) {
  const recording::Sample& sample = taken.sample;
  ThreadAccount* known = account(tid);
  if (known != nullptr || !taken.clock_ns || is_closed_) return known;
  return &open_account(tid, excess(sample.time_ns, sample.weight),
                       {excess(*taken.clock_ns, sample.weight)});
}

std::optional<StackRoot> ProcessRecord::add_cpu_sample(uint32_t tid, std::string_view name,
                                                       const CpuSample& taken, const RawStack& raw,
                                                       ProgramImage& image) {
  recording::Sample sample = taken.sample;
  if (sample.time_ns < sink_.start_ns()) return std::nullopt;
  if (sample.kind == SampleKind::kEvent) {
    sample.thread = thread(tid, name);
    const ResolvedStack stack = sink_.resolve_sample(raw, image, sample.time_ns);
    sink_.add_named(sample, stack.frames);
    return stack.root;
  }
  ThreadAccount* account = account_for(tid, taken);
  if (account == nullptr) return std::nullopt;
  const uint32_t id = thread(tid, name);
  ResolvedStack stack = sink_.resolve_sample(raw, image, sample.time_ns);
  const auto place = std::make_shared<const Place>(Place{std::move(stack.frames),
                                                         std::string(sample.region),
                                                         sample.kind,
                                                         {},
                                                         raw.holds_gil,
                                                         raw.paused});
  account->add_sample(
      {place, sample.time_ns, sample.weight}, taken.clock_ns,
      raw.python_complete ? PythonPath(raw.python_frames, taken.region_id) : PythonPath(),
      taken.by_tick);
  if (raw.holds_gil) blame_gil_holder(id, sample.time_ns, *place);
  if (account->ledger().wait_length_ns() >= kLongWaitNs) woken_.insert(tid);
  if (account->ledger().is_full()) settle(*account, sample.time_ns);
  return stack.root;
}

void ProcessRecord::add_unsampled(uint32_t tid, const CpuSample& measured,
                                  std::string_view marker) {
  const recording::Sample& sample = measured.sample;
  if (sample.time_ns < sink_.start_ns()) return;
  ThreadAccount* account = account_for(tid, measured);
  if (account == nullptr) return;
  const auto place = std::make_shared<const Place>(
      Place{{sink_.hold_marker(marker)}, {}, SampleKind::kUnsampledCpu});
  account->add_sample({place, sample.time_ns, sample.weight, true}, measured.clock_ns, {}, false);
  if (account->ledger().is_full()) settle(*account, sample.time_ns);
}

void ProcessRecord::note_wait(uint32_t tid, const Place& wait, uint64_t time_ns, uint64_t ns) {
  if (payments_.is_paused()) return;
  if (wait.reason == wait::kGil) gil_waits_ns_[thread(tid)] += ns;
  if (wait.holds_gil) blame_gil_holder(thread(tid), time_ns, wait);
}

// This stack stands for whichever held the GIL while the others waited.
void ProcessRecord::blame_gil_holder(uint32_t holder_id, uint64_t time_ns, const Place& holder) {
  std::erase_if(gil_waits_ns_, [&](const auto& waiter) {
    if (waiter.first == holder_id) return false;
    sink_.add_held(
        {time_ns, waiter.first, SampleKind::kGilContention, waiter.second, 0, false, holder.region},
        holder.stack, {});
    return true;
  });
}

}  // namespace sprof::sampler
