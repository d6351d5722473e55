#include "sampler/launch/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <tuple>

#include "base/error.h"
#include "base/files.h"
#include "base/output_target.h"
#include "recording/chunks.h"
#include "sampler/launch/output_name.h"

namespace sprof::sampler {
namespace {

constexpr mode_t kPrivate = 0600;

UniqueFd create_new(const std::string& path) {
  return UniqueFd(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, kPrivate));
}

bool is_empty_file(const struct stat& status) {
  return S_ISREG(status.st_mode) && status.st_size == 0;
}

void make_private_if_empty(const UniqueFd& file) {
  if (struct stat status{}; ::fstat(file.get(), &status) == 0 && is_empty_file(status)) {
    ::fchmod(file.get(), kPrivate);
  }
}

bool holds_other_data(const std::string& path) {
  const std::string start = read_before_replacing(path, recording::kRecordingStartSize);
  return !start.empty() && !recording::starts_a_recording(start);
}

// Empty if it has no name that will last.
std::string present_name(int fd) {
  const std::string path = read_link(fmt::format("/proc/self/fd/{}", fd));
  // These stand in for a deleted file until it is closed.
  const bool is_doomed =
      base_name(path).starts_with(".nfs") || base_name(path).starts_with(".fuse_hidden");
  return !is_doomed && names_file(path, fd) ? path : "";
}

// Takes `wanted`, or a like name that is free. Empty, with errno set, if that fails.
std::string save_copy(int fd, const std::string& wanted) {
  std::string path = wanted;
  UniqueFd copy = create_new(path);
  for (int attempt = 1; !copy && errno == EEXIST; ++attempt) {
    path = with_tag(wanted, attempt > 1 ? fmt::format("saved-{}", attempt) : "saved");
    copy = create_new(path);
  }
  if (!copy) return {};
  const int error = copy_file(fd, 0, copy.get());
  if (error == 0) return path;
  ::unlink(path.c_str());
  errno = error;
  return {};
}

}  // namespace

OutputFile::OutputFile(const std::string& wanted, std::function<void(const std::string&)> warn)
    : warn_(std::move(warn)), name_(wanted) {
  if (!warn_) warn_ = [](const std::string& /*warning*/) {};
  const OutputTarget target(wanted);
  path_ = target.path;
  is_regular_ = !target.is_stream;
  if (target.is_stream) {
    fd_ = target.open_stream();
  } else {
    if (const std::string obstacle = claim(); !obstacle.empty()) {
      warn_(fmt::format(
          "another recorder is writing {}, so this one writes {}. If none is, remove {}.", wanted,
          name_, obstacle));
    }
    create();
  }
  make_private_if_empty(fd_);
}

void OutputFile::create() {
  struct stat status {};
  const bool exists = ::stat(path_.c_str(), &status) == 0;
  if (exists && is_empty_file(status)) {
    // Whoever made it for us may be holding it open. O_CREAT has Linux refuse a stranger's
    // file in /tmp.
    fd_ = UniqueFd(::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, kPrivate));
    if (!fd_) refuse_output(name_, errno);
    was_empty_ = true;
    return;
  }
  if (exists) {
    if (holds_other_data(path_)) {
      throw Error(
          "-o {} would replace a file that is no recording of sprof's. Choose another name, or "
          "remove it first.",
          name_);
    }
    if (holds_other_data(path_ + ".old")) {
      throw Error(
          "{0} would become {0}.old, which exists and is no recording of sprof's. Move that, or "
          "choose another name with -o.",
          path_);
    }
    const std::string aside = unused_name_beside(path_, ".old");
    if (::rename(path_.c_str(), aside.c_str()) != 0) {
      throw Error(
          "cannot keep the recording in {0} as {0}.old: {1}. Empty it, or choose another place "
          "with -o.",
          path_, errno_text(errno));
    }
    set_aside_ = aside;
  }
  fd_ = create_new(path_);
  created_ = static_cast<bool>(fd_);
  if (created_) return;
  const int error = errno;
  undo();
  refuse_output(name_, error);
}

OutputFile::~OutputFile() { undo(); }

// Locks the path, or else moves to a name that nobody has used, and returns the lock in the way.
std::string OutputFile::claim() {
  const RecorderPlace place = RecorderPlace::of_this_process();
  if (!lock_.emplace(path_, place.host).is_held_by_another()) return {};
  std::string obstacle = lock_->path();
  const std::string taken = path_;
  // Containers may share both the host's name and the pid.
  for (int attempt = 1; lock_->is_held_by_another() || ::access(path_.c_str(), F_OK) == 0;
       ++attempt) {
    path_ = with_tag(taken, fmt::format("{}.{}{}", place.host, place.pid,
                                        attempt > 1 ? fmt::format("-{}", attempt) : ""));
    lock_.emplace(path_, place.host);
  }
  name_ = path_;
  return obstacle;
}

void OutputFile::keep() {
  if (!set_aside_.empty() && ::rename(set_aside_.c_str(), (path_ + ".old").c_str()) != 0) {
    warn_(fmt::format("cannot write {}.old: {}. The earlier recording is {}.", path_,
                      errno_text(errno), set_aside_));
  }
  set_aside_.clear();
  created_ = was_empty_ = false;
}

void OutputFile::recover(const recording::SegmentFile& file) {
  const int fd = file.descriptor();
  if (!is_regular_ || names_file(path_, fd)) return;
  const std::string former = name_;
  if (const std::string moved = present_name(fd); !moved.empty()) {
    name_ = path_ = moved;
    return warn_(fmt::format("{} was moved meanwhile, so the recording is {}", former, name_));
  }
  const std::string own_name(base_name(path_));
  const std::string fate = file.was_overwritten() ? "overwritten" : "deleted or replaced";
  int error = 0;
  for (const std::string& wanted : {path_, own_name, temporary_directory() + "/" + own_name}) {
    const std::string saved = save_copy(fd, wanted);
    if (saved.empty()) {
      error = errno;
      continue;
    }
    name_ = path_ = saved;
    return warn_(fmt::format("{} was {} meanwhile, so {} has been saved as {}", former, fate,
                             file.was_overwritten() ? "what came after that" : "the recording",
                             name_));
  }
  throw Error("{} was {} meanwhile, and no copy can be saved there, here or in {}: {}", former,
              fate, temporary_directory(), errno_text(error));
}

void OutputFile::undo() {
  if (was_empty_) std::ignore = ::truncate(path_.c_str(), 0);
  if (created_) ::unlink(path_.c_str());
  if (!set_aside_.empty()) ::rename(set_aside_.c_str(), path_.c_str());
}

}  // namespace sprof::sampler
