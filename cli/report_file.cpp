#include "cli/report_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <tuple>

#include "base/error.h"
#include "base/files.h"
#include "base/output_target.h"
#include "cli/export.h"
#include "recording/chunks.h"
#include "report/output/own_output.h"

namespace sprof::cli {
namespace {

class DescriptorBuffer final : public std::streambuf {
 public:
  explicit DescriptorBuffer(int fd) : fd_(fd) { setp(block_.begin(), block_.end()); }

  [[nodiscard]] int error() const { return error_; }

 private:
  int sync() override {
    if (error_ == 0) error_ = write_all(fd_, {pbase(), pptr()});
    setp(block_.begin(), block_.end());
    return error_ == 0 ? 0 : -1;
  }

  int_type overflow(int_type letter) override {
    if (sync() != 0) return traits_type::eof();
    return letter == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(letter));
  }

  int fd_;
  int error_ = 0;
  std::array<char, 64 * kKiB> block_{};
};

// Signals wait while one lives.
class Uninterrupted {
 public:
  Uninterrupted() {
    sigset_t all;
    ::sigfillset(&all);
    ::sigprocmask(SIG_BLOCK, &all, &before_);
  }
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted() { ::sigprocmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// These return zero or an errno.

int write_to(const UniqueFd& file, const std::function<void(std::ostream&)>& write) {
  DescriptorBuffer buffer(file.get());
  std::ostream out(&buffer);
  write(out);
  buffer.pubsync();
  return buffer.error();
}

// Not every file system can give a name to a file that has none.
int save_as(const UniqueFd& draft, const std::string& path, mode_t mode) {
  ::fchmod(draft.get(), mode);
  const std::string opened = fmt::format("/proc/self/fd/{}", draft.get());
  if (::linkat(AT_FDCWD, opened.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0) return 0;
  const UniqueFd copy(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!copy) return errno;
  ::fchmod(copy.get(), mode);
  return copy_file(draft.get(), 0, copy.get());
}

int replace(const UniqueFd& draft, const std::string& path, const struct stat* earlier) {
  struct stat fresh {};
  if (::fstat(draft.get(), &fresh) != 0) return errno;
  const std::string scratch = unused_name_beside(path, ".new");
  int error = save_as(draft, scratch, (earlier != nullptr ? *earlier : fresh).st_mode & 0777);
  if (error == 0 && earlier != nullptr) {
    // Only root may keep the owner, but a member may keep the group.
    const uid_t owner = ::geteuid() == 0 ? earlier->st_uid : ::geteuid();
    std::ignore = ::lchown(scratch.c_str(), owner, earlier->st_gid);
  }
  if (error == 0 && ::rename(scratch.c_str(), path.c_str()) != 0) error = errno;
  if (error != 0) ::unlink(scratch.c_str());
  return error;
}

// The part beyond the old end goes first, so that a full disk shows before anything is lost.
int overwrite(const UniqueFd& draft, const std::string& path, off_t old_size) {
  const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file) return errno;
  const off_t size = ::lseek(draft.get(), 0, SEEK_END);
  if (size > old_size) {
    ::lseek(file.get(), old_size, SEEK_SET);
    if (const int error = copy_file(draft.get(), static_cast<uint64_t>(old_size), file.get())) {
      std::ignore = ::ftruncate(file.get(), old_size);
      return error;
    }
    if (old_size == 0) return 0;
    ::lseek(file.get(), 0, SEEK_SET);
  }
  if (const int error = copy_file(draft.get(), 0, file.get())) return error;
  return ::ftruncate(file.get(), size) == 0 ? 0 : errno;
}

int publish(const UniqueFd& draft, const std::string& path) {
  const Uninterrupted guard;
  struct stat earlier {};
  if (::stat(path.c_str(), &earlier) != 0) return replace(draft, path, nullptr);
  // Whoever made an empty file for us may be holding it open.
  if (earlier.st_size == 0) return overwrite(draft, path, 0);
  const int error = replace(draft, path, &earlier);
  // The directory is not ours to change, or the file is mounted into a container.
  const bool is_pinned = error == EACCES || error == EPERM || error == EROFS || error == EBUSY;
  return is_pinned ? overwrite(draft, path, earlier.st_size) : error;
}

void check_file(const std::string& name, const std::string& path) {
  const std::string start = read_before_replacing(name, report::kTellingSize);
  if (recording::starts_a_recording(start)) {
    throw Error(
        "-o {0} would overwrite a recording. Choose another name; to read it, leave out -o: sprof "
        "report {0}",
        name);
  }
  if (!start.empty() && !report::is_own_output(start, format_implied_by(name) == "folded")) {
    throw Error(
        "-o {} would overwrite a file that is no report of sprof's. Choose another name, "
        "or remove it first.",
        name);
  }
  const std::string written =
      ::access(path.c_str(), F_OK) == 0 ? path : std::string(directory_name(path));
  if (::faccessat(AT_FDCWD, written.c_str(), W_OK, AT_EACCESS) != 0) refuse_output(name, errno);
}

}  // namespace

void check_report_file(const std::string& name) {
  if (name.empty() || name == "-") return;
  if (const OutputTarget target(name); !target.is_stream) check_file(name, target.path);
}

void write_report_file(const std::string& name, const std::function<void(std::ostream&)>& write) {
  const OutputTarget target(name);
  if (target.is_stream) {
    const int error = write_to(target.open_stream(), write);
    if (error != 0 && error != EPIPE) refuse_output(name, error);
    return;
  }
  // Without a name, the draft leaves nothing behind, however we end.
  UniqueFd draft = create_unnamed_file(std::string(directory_name(target.path)), 0666);
  if (!draft) draft = create_unnamed_file(temporary_directory(), 0666);
  if (!draft) refuse_output(name, errno);
  if (const int error = write_to(draft, write)) refuse_output(name, error);
  if (const int error = late_write_error(draft.get())) refuse_output(name, error);
  check_file(name, target.path);  // It may have appeared meanwhile.
  if (const int error = publish(draft, target.path)) refuse_output(name, error);
}

}  // namespace sprof::cli
