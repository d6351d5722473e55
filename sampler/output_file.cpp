#include "sampler/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "sampler/output_name.h"

namespace sprof::sampler {
namespace {

// A link may point to larger storage, and at a file that does not exist yet.
std::string follow_links(std::string path) {
  constexpr int kMaxLinks = 16;
  for (int count = 0; count < kMaxLinks; ++count) {
    const std::string target = read_link(path);
    if (target.empty()) break;
    path = target.starts_with('/') ? target : fmt::format("{}/{}", directory_name(path), target);
  }
  return path;
}

}  // namespace

OutputFile::OutputFile(const std::string& wanted,
                       const std::function<void(const std::string&)>& warn)
    : name_(wanted), path_(wanted) {
  struct stat status {};
  const bool exists = ::stat(path_.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    fd_ = UniqueFd(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    path_ = follow_links(wanted);
    if (const std::string obstacle = claim(); !obstacle.empty()) {
      warn(fmt::format(
          "another recorder is writing {}, so this one writes {}. If none is, remove {}.", wanted,
          name_, obstacle));
    }
    const std::string aside = fmt::format("{}.{}.old", path_, ::getpid());
    if (::rename(path_.c_str(), aside.c_str()) == 0) set_aside_ = aside;
    if (!set_aside_.empty() || errno == ENOENT) {
      fd_ = UniqueFd(::open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    }
    created_ = static_cast<bool>(fd_);
  }
  if (fd_) return;
  const int error = errno;
  undo();
  throw Error("cannot write {}: {}. Choose another file with -o.", name_, errno_text(error));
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
  if (!set_aside_.empty()) ::rename(set_aside_.c_str(), (path_ + ".old").c_str());
  set_aside_.clear();
  created_ = false;
}

void OutputFile::undo() {
  if (created_) ::unlink(path_.c_str());
  if (!set_aside_.empty()) ::rename(set_aside_.c_str(), path_.c_str());
}

}  // namespace sprof::sampler
