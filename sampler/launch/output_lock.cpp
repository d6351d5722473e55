#include "sampler/launch/output_lock.h"

#include <fcntl.h>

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
      !(found && names_host(found, line) && try_lock(found) && names_file(path_, found.get()));
  if (!held_by_another_) file_ = std::move(found);
}

OutputLock::~OutputLock() {
  if (file_ && names_file(path_, file_.get())) ::unlink(path_.c_str());
}

}  // namespace sprof::sampler
