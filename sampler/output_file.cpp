#include "sampler/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>

#include "base/error.h"
#include "base/files.h"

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

OutputFile::OutputFile(const std::string& path) : path_(path) {
  struct stat status {};
  const bool exists = ::stat(path_.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    fd_ = UniqueFd(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    path_ = follow_links(path);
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
  throw Error("cannot write {}: {}. Choose another file with -o.", path, errno_text(error));
}

OutputFile::~OutputFile() { undo(); }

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
