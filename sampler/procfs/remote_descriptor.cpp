#include "sampler/procfs/remote_descriptor.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <termios.h>

#include <array>

#include "base/files.h"
#include "base/text.h"
#include "sampler/procfs/proc_files.h"

namespace sprof::sampler {
namespace {

constexpr long kPidfdGetfdCall = 438;  // Older headers lack SYS_pidfd_getfd.

bool is_terminal(uint32_t major) {
  constexpr uint32_t kUsbModemMajor = 166, kUsbSerialMajor = 188;
  return major == TTY_MAJOR || major == TTYAUX_MAJOR || major == kUsbModemMajor ||
         major == kUsbSerialMajor || major - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT;
}

// /dev/zero, /dev/full, /dev/random and /dev/urandom.
bool is_endless(uint32_t major, uint32_t minor) {
  return major == MEM_MAJOR && (minor == 5 || (minor >= 7 && minor <= 9));
}

bool is_listed_as_stream(int tid, uint64_t inode) {
  const std::string table = read_file(proc_path(tid, "net/unix")).value_or("");
  for (std::string_view lines = table; !lines.empty();) {
    std::string_view line = take_until(lines, '\n');
    std::array<std::string_view, 7> fields;
    for (std::string_view& field : fields) field = take_word(line);
    if (leading_number(fields[6]) == inode) return leading_number(fields[4], 16) == SOCK_STREAM;
  }
  return false;
}

}  // namespace

RemoteDescriptor::RemoteDescriptor(int tid, int fd) : tid_(tid), fd_(fd) {
  // No file server is asked, as it may be the very thread that we hold.
  ::statx(AT_FDCWD, path("fd/").c_str(), AT_STATX_DONT_SYNC, STATX_TYPE | STATX_SIZE | STATX_INO,
          &status_);
}

RemoteDescriptor::Kind RemoteDescriptor::kind() const {
  if (S_ISREG(status_.stx_mode)) return Kind::kFile;
  if (S_ISFIFO(status_.stx_mode)) return Kind::kPipe;
  if (!S_ISCHR(status_.stx_mode)) return Kind::kOther;
  if (is_endless(status_.stx_rdev_major, status_.stx_rdev_minor)) return Kind::kEndless;
  return is_terminal(status_.stx_rdev_major) ? Kind::kTerminal : Kind::kOther;
}

uint64_t RemoteDescriptor::offset() const { return info("pos", 10); }

bool RemoteDescriptor::blocks() const { return (info("flags", 8) & O_NONBLOCK) == 0; }

bool RemoteDescriptor::is_stream_socket() const {
  std::array<char, 32> name{};
  ::getxattr(path("fd/").c_str(), "system.sockprotoname", name.data(), name.size() - 1);
  const std::string_view protocol(name.data());
  // Before Linux 5.15, local sockets of all types have this one name.
  if (protocol == "UNIX") return is_listed_as_stream(tid_, status_.stx_ino);
  return protocol == "UNIX-STREAM" || contains(protocol, "TCP");
}

// Opening it anew would give another terminal for /dev/tty and /dev/ptmx.
uint64_t RemoteDescriptor::least_terminal_read() const {
  const int pid = read_status(tid_).value_or(TaskStatus{}).pid;
  const UniqueFd process(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  const UniqueFd terminal(static_cast<int>(::syscall(kPidfdGetfdCall, process.get(), fd_, 0)));
  // A pty's master reports the settings of the other side, which do not apply to it.
  const bool is_master = status_.stx_rdev_major == TTYAUX_MAJOR && status_.stx_rdev_minor == 2;
  termios settings{};
  if (is_master || ::tcgetattr(terminal.get(), &settings) != 0 || !blocks()) return 0;
  return (settings.c_lflag & ICANON) == 0 && settings.c_cc[VTIME] == 0 ? settings.c_cc[VMIN] : 0;
}

std::string RemoteDescriptor::path(std::string_view folder) const {
  return proc_path(tid_, folder) + std::to_string(fd_);
}

uint64_t RemoteDescriptor::info(std::string_view key, int base) const {
  constexpr size_t kFirstLinesSize = 128;
  const std::string text = read_file(path("fdinfo/"), kFirstLinesSize).value_or("");
  for (std::string_view lines = text; !lines.empty();) {
    std::string_view line = take_until(lines, '\n');
    if (take_until(line, ':') == key) return leading_number(trim(line), base);
  }
  return 0;
}

}  // namespace sprof::sampler
