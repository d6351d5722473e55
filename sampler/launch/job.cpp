#include "sampler/launch/job.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <tuple>

#include "base/clock.h"
#include "sampler/launch/job_control.h"

namespace sprof::sampler {
namespace {

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::string explain(const std::string& program, int error) {
  const bool exists = ::access(program.c_str(), F_OK) == 0;
  const bool has_directory = program.find('/') != std::string::npos;
  if (program.ends_with(".py") && exists && (error == EACCES || !has_directory)) {
    return fmt::format("it is a script. Try `sprof record -- python {}`.", program);
  }
  if (error != ENOENT) return errno_text(error) + ". Check that it is an executable program.";
  if (exists && has_directory) return "its interpreter was not found. Check its #! line.";
  return "command not found. Check its spelling and your PATH.";
}

}  // namespace

LaunchError::LaunchError(const std::string& program, int error)
    : Error("cannot run '{}': {}", program, explain(program, error)),
      exit_code_(error == ENOENT ? 127 : 126) {}

Job::Job(const std::vector<std::string>& command, const std::vector<std::string>& environment,
         SignalRelay& relay)
    : end_fd_(::eventfd(0, EFD_CLOEXEC)) {
  if (!end_fd_) throw Error("cannot open a descriptor: {}. Raise `ulimit -n`.", errno_text(errno));
  // A second arena would take 64 MiB of address space.
  ::mallopt(M_ARENA_MAX, 1);
  // The thread comes first, as nothing may fail once the job runs.
  std::promise<bool> runs;
  try {
    supervisor_ =
        std::async(std::launch::async, [this, &relay, runs = runs.get_future()]() mutable {
          if (runs.get()) supervise(relay);
        });
  } catch (const std::system_error& error) {
    throw Error("cannot start a thread: {}. Check `ulimit -u`.", error.what());
  }
  start(command, environment, relay);
  runs.set_value(true);
}

void Job::start(const std::vector<std::string>& command,
                const std::vector<std::string>& environment, SignalRelay& relay) {
  const std::vector<char*> arguments = c_strings(command);
  const std::vector<char*> variables = c_strings(environment);
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) throw Error("cannot make a pipe: {}", errno_text(errno));
  const UniqueFd failure_reader(ends[0]);
  UniqueFd failure_writer(ends[1]);

  pid_ = ::fork();
  if (pid_ < 0) throw Error("cannot start a process: {}. Check `ulimit -u`.", errno_text(errno));
  if (pid_ == 0) {
    relay.restore_in_child();
    ::execvpe(arguments[0], arguments.data(), variables.data());
    const int error = errno;
    std::ignore = ::write(ends[1], &error, sizeof(error));
    ::_exit(127);
  }
  failure_writer = {};
  relay.start(pid_);
  if (int error = 0; ::read(failure_reader.get(), &error, sizeof(error)) == sizeof(error)) {
    ::waitpid(pid_, nullptr, 0);
    throw LaunchError(command.front(), error);
  }
}

void Job::supervise(SignalRelay& relay) const {
  constexpr uint64_t kTerminalCheckNs = 100 * kNsPerMs;
  const auto check_ns = leads_group_on_terminal() ? std::optional(kTerminalCheckNs) : std::nullopt;
  while (!has_ended()) {
    const int stop = take_stop();
    stop != 0 ? relay.follow_stop(stop) : relay.relay_for_a_while(check_ns);
    if (check_ns) serve_unheard_stop(pid_);
    reap_orphans();
  }
  take_back_terminal(pid_);
  ::eventfd_write(end_fd_.get(), 1);
}

int Job::take_stop() const {
  // Once we stop too, the recorder cannot look at where the job has stopped.
  constexpr timespec kTimeToLook = to_timespec(50 * kNsPerMs);
  const auto id = static_cast<id_t>(pid_);
  siginfo_t stop{};
  ::waitid(P_PID, id, &stop, WSTOPPED | WNOHANG | WNOWAIT);
  if (stop.si_pid == 0) return 0;
  ::nanosleep(&kTimeToLook, nullptr);
  stop = {};
  ::waitid(P_PID, id, &stop, WSTOPPED | WNOHANG);
  return stop.si_status;
}

void Job::reap_orphans() const {
  for (siginfo_t info{}; ::getpid() == 1; info = {}) {
    ::waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT);
    if (info.si_pid == 0 || info.si_pid == pid_) return;
    ::waitpid(info.si_pid, nullptr, 0);
  }
}

bool Job::has_ended() const {
  siginfo_t info{};
  return ::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

JobEnd Job::wait() const {
  supervisor_.wait();
  int status = 0;
  rusage usage{};
  while (::wait4(pid_, &status, 0, &usage) < 0 && errno == EINTR) {
  }
  JobEnd end;
  if (WIFSIGNALED(status)) end.ending.signal = static_cast<uint32_t>(WTERMSIG(status));
  if (WIFEXITED(status)) end.ending.exit_code = static_cast<uint32_t>(WEXITSTATUS(status));
  end.cpu_ns = to_ns(usage.ru_utime) + to_ns(usage.ru_stime);
  return end;
}

}  // namespace sprof::sampler
