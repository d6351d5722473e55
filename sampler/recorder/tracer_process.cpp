#include "sampler/recorder/tracer_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/bytes.h"
#include "base/error.h"
#include "base/files.h"
#include "sampler/launch/process_name.h"
#include "sampler/sources/outside/thread_stop.h"

namespace sprof::sampler {
namespace {

// The tracer sends the first or an error, and then the second if it is not about to exit.
constexpr std::string_view kSuccess = "\1";
constexpr std::string_view kStays = "\2";

[[noreturn]] void run_tracer(int parent, const std::function<void()>& work, UniqueFd outcome) {
  ::setpgid(0, 0);
  take_another_name("stack-tracer");
  std::signal(SIGPIPE, SIG_IGN);
  ThreadStop::accept_quit_signal();
  ::prctl(PR_SET_PDEATHSIG, ThreadStop::kQuitSignal);
  if (::getppid() != parent) ::_exit(0);
  std::string message(kSuccess);
  try {
    work();
  } catch (const std::exception& error) {
    message = error.what();
  }
  std::ignore = write_all(outcome.get(), message);
  if (!ThreadStop::has_latecomers()) ::_exit(0);
  // Nobody need wait with us for a thread that has yet to stop.
  std::ignore = write_all(outcome.get(), kStays);
  outcome = {};
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::close(fd);
  ThreadStop::wait_for_latecomers(ThreadStop::kForever);
  ::_exit(0);
}

void pass_on(int signal, int tracer) {
  ::kill(tracer, signal);
  if (signal != SIGTSTP) return;
  siginfo_t stopped{};
  ::waitid(P_PID, static_cast<id_t>(tracer), &stopped, WSTOPPED | WEXITED | WNOWAIT);
  ::raise(SIGSTOP);
  ::kill(tracer, SIGCONT);
}

std::string await_outcome(int tracer, const UniqueFd& outcome, const UniqueFd& signals) {
  std::string message;
  for (;;) {
    std::array<pollfd, 2> targets = {{{outcome.get(), POLLIN, 0}, {signals.get(), POLLIN, 0}}};
    ::poll(targets.data(), targets.size(), -1);
    for (signalfd_siginfo info{}; ::read(signals.get(), &info, sizeof(info)) == sizeof(info);) {
      pass_on(static_cast<int>(info.ssi_signo), tracer);
    }
    if (targets[0].revents == 0) continue;
    std::array<char, kPageSize> part;
    const ssize_t size = ::read(outcome.get(), part.data(), part.size());
    if (size <= 0) return message;
    message.append(part.data(), static_cast<size_t>(size));
  }
}

}  // namespace

void run_in_tracer_process(std::initializer_list<int> signals, const std::function<void()>& work) {
  // If it were ignored, the tracer would not hear that a thread has stopped.
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t passed_on;
  ::sigemptyset(&passed_on);
  for (const int signal : signals) ::sigaddset(&passed_on, signal);
  const UniqueFd arrivals(::signalfd(-1, &passed_on, SFD_CLOEXEC | SFD_NONBLOCK));
  int ends[2];
  if (!arrivals || ::pipe2(ends, O_CLOEXEC) != 0) {
    throw Error("cannot open a descriptor: {}. Raise `ulimit -n`.", errno_text(errno));
  }
  const UniqueFd reader(ends[0]);
  UniqueFd writer(ends[1]);
  ::sigprocmask(SIG_BLOCK, &passed_on, nullptr);
  const int parent = ::getpid();
  const int tracer = ::fork();
  if (tracer == 0) run_tracer(parent, work, std::move(writer));
  if (tracer < 0) throw Error("cannot start a process: {}. Raise `ulimit -u`.", errno_text(errno));
  writer = {};

  std::string message = await_outcome(tracer, reader, arrivals);
  int status = 0;
  if (message.ends_with(kStays)) {
    message.pop_back();
  } else {
    ::waitpid(tracer, &status, 0);
  }
  if (message.empty()) {
    throw Error("sprof's tracer was killed by signal {}. The job runs on.", WTERMSIG(status));
  }
  if (message != kSuccess) throw Error("{}", message);
}

}  // namespace sprof::sampler
