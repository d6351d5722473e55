#include "sampler/launch/signal_witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

#include "base/descriptors.h"
#include "sampler/launch/process_name.h"
#include "sampler/procfs/proc_files.h"

namespace sprof::sampler {
namespace {

enum class Request : char { kAnswer, kWatchJob, kLeaveJob };

constexpr agent::Receipt kEndOfAnswer{};
constexpr int kWatchIntervalMs = 50;
constexpr int kAnswerPatienceMs = 1000;

template <typename Message>
bool send(int socket, const Message& message) {
  return ::send(socket, &message, sizeof(message), MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof(message);
}

bool is_stopped(int pid) {
  const char state = read_status(pid).value_or(TaskStatus{}).state;
  return state == 'T' || state == 't';
}

[[noreturn]] void run_witness(int socket, int signal_fd, int job_pid) {
  const int parent = ::getppid();
  // Hides our executable from pidof and killall. Found beside sprof, we would tell of a signal to
  // the group.
  ::prctl(PR_SET_DUMPABLE, 0);
  take_another_name("signal-witness");
  for (const int fd : list_descriptors()) {
    if (fd != socket && fd != signal_fd) ::close(fd);
  }
  for (bool watches_job = false;;) {
    std::array<pollfd, 2> targets = {{{socket, POLLIN, 0}, {signal_fd, POLLIN, 0}}};
    const int ready = ::poll(targets.data(), targets.size(), watches_job ? kWatchIntervalMs : -1);
    for (signalfd_siginfo info{}; ::read(signal_fd, &info, sizeof(info)) == sizeof(info);) {
      send(socket,
           agent::Receipt{static_cast<int>(info.ssi_signo), static_cast<int>(info.ssi_pid)});
    }
    if (ready == 0 && !is_stopped(job_pid)) ::kill(parent, SIGCONT);
    if (targets[0].revents == 0) continue;
    Request request{};
    if (::recv(socket, &request, sizeof(request), 0) <= 0) ::_exit(0);
    if (request == Request::kAnswer) {
      send(socket, kEndOfAnswer);
    } else {
      watches_job = request == Request::kWatchJob;
    }
  }
}

}  // namespace

SignalWitness::SignalWitness(int signal_fd, int job_pid) {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return;
  socket_ = UniqueFd(ends[0]);
  const UniqueFd witness_end(ends[1]);
  pid_ = ::fork();
  if (pid_ == 0) run_witness(ends[1], signal_fd, job_pid);
}

SignalWitness::~SignalWitness() {
  // As a container's first process, we may have reaped it with the orphans.
  if (pid_ <= 0 || ::waitpid(pid_, nullptr, WNOHANG) != 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

std::vector<agent::Receipt> SignalWitness::ask() {
  std::vector<agent::Receipt> receipts;
  send(socket_.get(), Request::kAnswer);
  for (pollfd answer{socket_.get(), POLLIN, 0};
       socket_ && ::poll(&answer, 1, kAnswerPatienceMs) == 1;) {
    agent::Receipt receipt{};
    if (::recv(answer.fd, &receipt, sizeof(receipt), 0) <= 0) socket_ = {};
    if (receipt == kEndOfAnswer) break;
    receipts.push_back(receipt);
  }
  return receipts;
}

void SignalWitness::wake_us_with_job(bool on) {
  send(socket_.get(), on ? Request::kWatchJob : Request::kLeaveJob);
}

}  // namespace sprof::sampler
