#include "sampler/sources/outside/permissions.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "sampler/procfs/proc_files.h"
#include "sampler/procfs/remote_memory.h"
#include "sampler/sources/outside/thread_probe.h"

namespace sprof::sampler {

std::string explain_refusal(int pid) {
  const TaskStatus status = read_status(pid).value_or(TaskStatus{});
  if (status.tracer_pid != 0) return "a debugger or another profiler is attached. Detach it first";
  if (::geteuid() != 0 && status.uid != ::geteuid()) {
    return fmt::format(
        "the process belongs to user {}. Run sprof as that user, or with CAP_SYS_PTRACE",
        status.uid);
  }
  // Linux gives such a process's files in /proc to root.
  if (struct stat file{}; ::geteuid() != 0 && ::stat(proc_path(pid, "mem").c_str(), &file) == 0 &&
                          file.st_uid != ::geteuid()) {
    return "the process is not dumpable, as after a change of user. That needs CAP_SYS_PTRACE";
  }
  const uint64_t scope =
      leading_number(read_file("/proc/sys/kernel/yama/ptrace_scope").value_or(""));
  if (scope >= 3) return "kernel.yama.ptrace_scope is 3, which forbids it until the next boot";
  if (scope != 0 && ::geteuid() != 0) {
    return fmt::format("kernel.yama.ptrace_scope is {}. Use sudo, or set it to 0", scope);
  }
  return "CAP_SYS_PTRACE is missing, or a seccomp filter forbids ptrace and process_vm_readv. In "
         "Docker, add --cap-add SYS_PTRACE";
}

void require_access(int pid) {
  const std::optional<TaskStatus> status = pid > 0 ? read_status(pid) : std::nullopt;
  if (status && status->state == 'Z' && list_threads(pid).size() > 1) {
    throw Error(
        "cannot attach to process {}: its first thread has exited. Use `sprof record -- COMMAND`.",
        pid);
  }
  if (!status || status->state == 'Z') {
    throw Error("there is no process {}. `pgrep -a python` lists candidates.", pid);
  }
  if (status->pid != pid) throw Error("{} is a thread. Name its process, {}.", pid, status->pid);
  // Permission is checked before the address is.
  char byte = 0;
  if (!RemoteMemory(pid).read(0, &byte, 1) && errno != EFAULT) {
    throw Error("cannot attach to process {}: {}. `sprof record -- COMMAND` needs no permission.",
                pid, errno == ESRCH ? "it has no memory of its own" : explain_refusal(pid));
  }
  if (!ThreadProbe(pid, pid).counters()) {
    throw Error(
        "cannot attach to process {}: this kernel has no /proc/PID/schedstat. Use `sprof "
        "record -- COMMAND`.",
        pid);
  }
}

}  // namespace sprof::sampler
