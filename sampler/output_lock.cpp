#include "sampler/output_lock.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <tuple>

#include "base/error.h"
#include "base/files.h"

namespace sprof::sampler {
namespace {

// Unlike flock's, this kind of lock does not pass to the children that we fork.
bool try_lock(const UniqueFd& file) {
  struct flock whole {};
  whole.l_type = F_WRLCK;
  return ::fcntl(file.get(), F_SETLK, &whole) == 0;
}

bool names_host(const UniqueFd& file, const std::string& line) {
  std::array<char, 128> text{};
  const ssize_t size = ::read(file.get(), text.data(), text.size());
  return size > 0 && std::string_view(text.data(), static_cast<size_t>(size)) == line;
}

bool is_still_at(const UniqueFd& file, const std::string& path) {
  struct stat opened {};
  struct stat named {};
  return ::fstat(file.get(), &opened) == 0 && ::stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

}  // namespace

OutputLock::OutputLock(const std::string& recording, const std::string& host) {
  const std::string_view name = base_name(recording);
  path_ = fmt::format("{}.{}.lock", recording.substr(0, recording.size() - name.size()), name);
  const std::string line = host + "\n";
  file_ = UniqueFd(::open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file_) {
    // Without the host's name, nobody tries to take it over.
    if (try_lock(file_)) std::ignore = write_all(file_.get(), line);
    return;
  }
  if (errno != EEXIST) return;
  UniqueFd found(::open(path_.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  held_by_another_ =
      !(found && names_host(found, line) && try_lock(found) && is_still_at(found, path_));
  if (!held_by_another_) file_ = std::move(found);
}

OutputLock::~OutputLock() {
  if (file_ && is_still_at(file_, path_)) ::unlink(path_.c_str());
}

}  // namespace sprof::sampler
