#include "sampler/process_record.h"

#include "base/files.h"

namespace sprof::sampler {

ProcessRecord::ProcessRecord(ProfileSink& sink, int pid, int parent_pid)
    : sink_(sink), inner_pid_(static_cast<uint32_t>(pid)) {
  process_.id = sink.new_process_id();
  process_.pid = static_cast<uint32_t>(pid);
  process_.parent_pid = static_cast<uint32_t>(parent_pid);
  sink_.writer().describe(process_);
}

ProcessRecord::~ProcessRecord() {
  for (const auto& [tid, thread] : threads_) sink_.writer().forget_thread(thread.id);
  sink_.writer().forget_process(process_.id);
}

std::string ProcessRecord::program_name() const {
  return process_.command.empty() ? "a process" : std::string(base_name(process_.command.front()));
}

void ProcessRecord::set_program(std::vector<std::string> command, std::string directory) {
  if (command.empty()) return;
  process_.command = std::move(command);
  process_.directory = std::move(directory);
  sink_.writer().describe(process_);
}

void ProcessRecord::set_rank(std::string rank) {
  process_.rank = std::move(rank);
  sink_.writer().describe(process_);
}

void ProcessRecord::set_python_version(std::string version) {
  if (version == process_.python_version) return;
  process_.python_version = std::move(version);
  sink_.writer().describe(process_);
}

uint32_t ProcessRecord::thread(uint32_t tid, std::string_view name) {
  const auto [entry, added] = threads_.try_emplace(tid);
  recording::Thread& thread = entry->second;
  if (added) thread = {sink_.new_thread_id(), process_.id, tid, {}, tid == inner_pid_};
  if (added || (!name.empty() && name != thread.name)) {
    thread.name = name;
    sink_.writer().describe(thread);
  }
  return thread.id;
}

void ProcessRecord::end_thread(uint32_t tid) {
  const auto entry = threads_.find(tid);
  if (entry == threads_.end() || entry->second.main) return;
  sink_.writer().forget_thread(entry->second.id);
  threads_.erase(entry);
}

}  // namespace sprof::sampler
