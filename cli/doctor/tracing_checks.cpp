#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/remedies.h"
#include "sampler/procfs/proc_files.h"
#include "sampler/procfs/remote_memory.h"
#include "sampler/sources/outside/thread_stop.h"

namespace sprof::cli::doctor {
namespace {

// A child that only waits to be looked at.
class Target {
 public:
  explicit Target(bool invites_tracers) {
    const int parent = ::getpid();
    int ends[2];
    if (::pipe2(ends, O_CLOEXEC) != 0 || (pid_ = ::fork()) < 0) {
      throw Error("cannot start a process: {}", errno_text(errno));
    }
    const UniqueFd ready(ends[0]);
    if (pid_ == 0) {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      if (invites_tracers) ::prctl(PR_SET_PTRACER, parent);
      ::close(ends[1]);
      while (::getppid() == parent) ::pause();
      ::_exit(0);
    }
    ::close(ends[1]);
    char nothing = 0;
    std::ignore = ::read(ready.get(), &nothing, 1);
  }
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  ~Target() {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }

  [[nodiscard]] int pid() const { return pid_; }

 private:
  int pid_ = -1;
};

void read_memory(int pid) {
  static const char kShared = 1;  // A forked child has it at the same address.
  char copy = 0;
  if (!sampler::RemoteMemory(pid).read(reinterpret_cast<uint64_t>(&kShared), &copy, 1)) {
    throw Error("process_vm_readv: {}", errno_text(errno));
  }
}

// The tracer is the target's sibling, as Yama treats an ancestor more kindly.
Outcome try_attaching(bool invited) {
  const Target target(invited);
  return try_in_child([&] {
    read_memory(target.pid());
    const sampler::ThreadStop stop(target.pid(), 30 * kNsPerSecond);
    if (stop.error() != 0) throw Error("ptrace: {}", errno_text(stop.error()));
    if (!stop.registers()) throw Error("ptrace did not stop the process");
    return std::string();
  });
}

// Yama lets this kind of access through up to `harmless_scope`.
Check refused(const Check& check, const std::string& why, int harmless_scope) {
  const int scope = read_sysctl("kernel/yama/ptrace_scope");
  if (scope <= harmless_scope) {
    return check.missing(
        why + "; a seccomp filter or security policy forbids it",
        add_capabilities({"SYS_PTRACE"},
                         "have ptrace and process_vm_readv allowed by whatever confines this "
                         "shell, such as systemd's SystemCallFilter or SELinux"));
  }
  const std::string found = fmt::format("kernel.yama.ptrace_scope is {}", scope);
  const std::string setting = fmt::format("kernel.yama.ptrace_scope={}", harmless_scope);
  if (scope >= 3) {
    return check.missing(found, {"put " + setting + " in the host's /etc/sysctl.d, and reboot"});
  }
  return check.missing(found, add_capabilities({"SYS_PTRACE"}, set_sysctl(setting).host));
}

Check check_waits() {
  const Check check{.name = "waits",
                    .lost = "the stacks of blocked threads, and so most of --metric wall"};
  const Target child(false);
  if (!read_file(sampler::proc_path(child.pid(), "schedstat"))) {
    return check.missing("this kernel has no /proc/PID/schedstat", leave_sandbox());
  }
  try {
    read_memory(child.pid());
    if (read_file(sampler::proc_path(child.pid(), "syscall")).value_or("").empty()) {
      throw Error("/proc/PID/syscall cannot be read");
    }
  } catch (const Error& error) {
    return refused(check, error.what(), 1);
  }
  return check.ok("a job's blocked threads can be read");
}

Check check_attach(const Check& check, bool invited, const char* success) {
  const Outcome outcome = try_attaching(invited);
  if (!outcome.succeeded) return refused(check, outcome.text, invited ? 1 : 0);
  if (::access("/proc/self/schedstat", R_OK) == 0) return check.ok(success);
  return check.missing("this kernel has no /proc/PID/schedstat", leave_sandbox());
}

}  // namespace

std::vector<Check> check_tracing() {
  return {check_waits(),
          check_attach({.name = "attach", .lost = "record -p, dump and top -p"}, false,
                       "your running processes can be sampled"),
          check_attach(
              {.name = "notebooks", .lost = "the stacks of waits in sprof.profile() and %%sprof"},
              true, "a process can ask to be sampled")};
}

}  // namespace sprof::cli::doctor
