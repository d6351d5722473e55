#include "sampler/sources/outside/wait_reason.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "recording/markers.h"
#include "sampler/cpython/layout.h"
#include "sampler/procfs/proc_files.h"
#include "sampler/procfs/remote_memory.h"

namespace sprof::sampler {
namespace {

namespace wait = recording::wait;

constexpr size_t kMaxDescriptors = 8;
constexpr long kEpollPwait2 = 441;
constexpr long kFutexWaitv = 449;
constexpr long kClone3 = 435;

std::string_view reason_for_descriptor(int tid, uint64_t fd) {
  const std::string path = proc_path(tid, "fd/" + std::to_string(static_cast<int>(fd)));
  const std::string target = read_link(path);
  if (target.starts_with("pipe:")) return wait::kPipe;
  if (target.starts_with("socket:")) return wait::kSocket;
  if (target.starts_with("/dev/pts/") || target.starts_with("/dev/tty")) return wait::kTerminal;
  if (target.starts_with("/dev/")) return wait::kDevice;
  if (contains(target, "pidfd")) return wait::kChild;
  if (!target.starts_with('/')) return wait::kEvent;
  // Asking a network file system that hangs would hang us too.
  struct statx status {};
  ::statx(AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE, &status);
  return S_ISFIFO(status.stx_mode) ? wait::kPipe : wait::kFile;
}

// A set often holds a wake-up descriptor beside what is really awaited.
std::string_view reason_for_set(int tid, const std::vector<uint64_t>& descriptors) {
  for (const uint64_t fd : descriptors) {
    if (const std::string_view reason = reason_for_descriptor(tid, fd); reason != wait::kEvent) {
      return reason;
    }
  }
  return descriptors.empty() ? wait::kSleep : wait::kEvent;
}

std::vector<uint64_t> polled_descriptors(int tid, const BlockedAt& at) {
  std::vector<pollfd> entries(
      std::min<size_t>(static_cast<uint32_t>(at.arguments[1]), kMaxDescriptors));
  std::vector<uint64_t> descriptors;
  if (!RemoteMemory(tid).read(at.arguments[0], entries.data(), entries.size() * sizeof(pollfd))) {
    return descriptors;
  }
  for (const pollfd& entry : entries) {
    if (entry.fd >= 0) descriptors.push_back(static_cast<uint64_t>(entry.fd));
  }
  return descriptors;
}

std::vector<uint64_t> selected_descriptors(int tid, const BlockedAt& at) {
  const size_t count = std::min<size_t>(static_cast<uint32_t>(at.arguments[0]), FD_SETSIZE);
  std::vector<uint64_t> descriptors;
  for (const uint64_t set : {at.arguments[1], at.arguments[2]}) {
    std::array<uint8_t, FD_SETSIZE / 8> bits{};
    if (set == 0 || !RemoteMemory(tid).read(set, bits.data(), (count + 7) / 8)) continue;
    for (size_t fd = 0; fd < count && descriptors.size() < kMaxDescriptors; ++fd) {
      if ((bits[fd / 8] >> fd % 8 & 1) != 0) descriptors.push_back(fd);
    }
  }
  return descriptors;
}

std::vector<uint64_t> epoll_descriptors(int tid, const BlockedAt& at) {
  const std::string path =
      proc_path(tid, "fdinfo/" + std::to_string(static_cast<int>(at.arguments[0])));
  const std::string text = read_file(path, kKiB).value_or("");
  std::vector<uint64_t> descriptors;
  for (std::string_view lines = text; !lines.empty() && descriptors.size() < kMaxDescriptors;) {
    std::string_view line = take_until(lines, '\n');
    if (take_word(line) == "tfd:") descriptors.push_back(leading_number(take_word(line)));
  }
  return descriptors;
}

}  // namespace

std::string_view wait_reason(int tid, const BlockedAt& at, char state, uint64_t gil) {
  if (state == 'T' || state == 't') return wait::kStopped;
  if (at.system_call < 0) return wait::kPageFault;
  const auto is_any = [&](std::initializer_list<long> numbers) {
    return std::ranges::count(numbers, at.system_call) != 0;
  };
  if (is_any({SYS_futex}) && gil != 0 && at.arguments[0] - gil < python::Layout::kGilSize) {
    return wait::kGil;
  }
  if (is_any({SYS_futex, kFutexWaitv, SYS_flock, SYS_fcntl, SYS_semop, SYS_semtimedop})) {
    return wait::kLock;
  }
  // restart_syscall resumes a timed wait that a stop cut short.
  if (is_any({SYS_nanosleep, SYS_clock_nanosleep, SYS_restart_syscall})) return wait::kSleep;
  if (is_any({SYS_pause, SYS_rt_sigsuspend, SYS_rt_sigtimedwait})) return wait::kSignal;
  if (is_any({SYS_wait4, SYS_waitid, SYS_vfork, SYS_clone, kClone3})) return wait::kChild;
  if (is_any({SYS_poll, SYS_ppoll})) return reason_for_set(tid, polled_descriptors(tid, at));
  if (is_any({SYS_select, SYS_pselect6})) return reason_for_set(tid, selected_descriptors(tid, at));
  if (is_any({SYS_epoll_wait, SYS_epoll_pwait, kEpollPwait2})) {
    return reason_for_set(tid, epoll_descriptors(tid, at));
  }
  if (is_any({SYS_accept, SYS_accept4, SYS_connect, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg,
              SYS_sendto, SYS_sendmsg, SYS_sendmmsg})) {
    return wait::kSocket;
  }
  if (is_any({SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv,
              SYS_pwritev, SYS_preadv2, SYS_pwritev2, SYS_sendfile, SYS_splice, SYS_ioctl})) {
    return reason_for_descriptor(tid, at.arguments[0]);
  }
  if (is_any({SYS_mmap, SYS_munmap, SYS_mprotect, SYS_mremap, SYS_madvise, SYS_brk})) {
    return wait::kMemory;
  }
  // The remaining calls that sleep uninterruptibly are nearly all the file system's.
  return state == 'D' || is_any({SYS_openat, SYS_io_getevents}) ? wait::kFile : wait::kOther;
}

}  // namespace sprof::sampler
