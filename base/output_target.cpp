#include "base/output_target.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <random>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace sprof {
namespace {

bool is_own_descriptor(const std::string& path) {
  std::error_code missing;
  return std::filesystem::equivalent(directory_name(path), "/proc/self/fd", missing);
}

// A link may point to larger storage, and at a file that does not exist yet.
std::string follow_links(std::string path) {
  constexpr int kMaxLinks = 40;
  for (int count = 0; count < kMaxLinks && !is_own_descriptor(path); ++count) {
    const std::string target = read_link(path);
    if (target.empty()) break;
    path = target.starts_with('/') ? target : fmt::format("{}/{}", directory_name(path), target);
  }
  return path;
}

}  // namespace

OutputTarget::OutputTarget(const std::string& name) : path(follow_links(name)) {
  struct stat status {};
  if (::stat(name.c_str(), &status) != 0) {
    if (errno != ENOENT || name.empty()) refuse_output(name, errno);
    return;
  }
  if (S_ISDIR(status.st_mode)) refuse_output(name, EISDIR);
  if (S_ISBLK(status.st_mode)) throw Error("{} is a disk. Choose a file with -o.", name);
  // Opened anew, a file would be written from its start, and a socket not at all.
  if (is_own_descriptor(path) && (S_ISREG(status.st_mode) || S_ISSOCK(status.st_mode))) {
    inherited_ = static_cast<int>(leading_number(base_name(path)));
  }
  is_stream = inherited_ >= 0 || !S_ISREG(status.st_mode);
  if (is_stream) path = name;
}

UniqueFd OutputTarget::open_stream() const {
  UniqueFd stream(inherited_ >= 0 ? ::fcntl(inherited_, F_DUPFD_CLOEXEC, 0)
                                  : ::open(path.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
  if (!stream) refuse_output(path, errno);
  return stream;
}

void refuse_output(const std::string& name, int error) {
  throw Error("cannot write {}: {}. Choose another place with -o.", name, errno_text(error));
}

std::string read_before_replacing(const std::string& name, size_t size) {
  struct stat status {};
  if (::stat(name.c_str(), &status) != 0) return {};
  if (!S_ISREG(status.st_mode)) {
    throw Error("{} is in the way, and is no file. Move it, or choose another name with -o.", name);
  }
  if (status.st_size == 0) return {};
  std::optional<std::string> start = read_file(name, size);
  if (!start) {
    throw Error(
        "cannot read {} to see whether sprof wrote it: {}. Remove it, or choose another name with "
        "-o.",
        name, errno_text(errno));
  }
  return std::move(*start);
}

// A pid would not do, as containers on one file system share theirs.
std::string unused_name_beside(const std::string& path, std::string_view ending) {
  std::random_device random;
  return fmt::format("{}/.sprof-{:08x}{:08x}{}", directory_name(path), random(), random(), ending);
}

}  // namespace sprof
