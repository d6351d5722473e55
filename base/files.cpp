#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <random>
#include <vector>

#include "base/bytes.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"

namespace sprof {

UniqueFd open_regular_file(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return UniqueFd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

std::optional<std::string> read_file(const std::string& path, size_t limit) {
  const UniqueFd fd = open_regular_file(path);
  if (!fd) return std::nullopt;
  std::string text;
  std::array<char, 16384> block;
  while (text.size() < limit) {
    const ssize_t count =
        ::read(fd.get(), block.data(), std::min(block.size(), limit - text.size()));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) text.append(block.data(), static_cast<size_t>(count));
  }
  return text;
}

size_t read_at(int fd, uint64_t offset, std::span<std::byte> out) {
  size_t done = 0;
  while (done < out.size()) {
    const ssize_t count =
        ::pread(fd, out.data() + done, out.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) break;
    done += static_cast<size_t>(count);
  }
  return done;
}

int write_all(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t count = ::write(fd, data.data(), data.size());
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) data.remove_prefix(static_cast<size_t>(count));
  }
  return 0;
}

int copy_file(int fd, uint64_t offset, int target) {
  std::vector<char> block(256 * kKiB);
  while (true) {
    const ssize_t count = ::pread(fd, block.data(), block.size(), static_cast<off_t>(offset));
    if (count == 0) return late_write_error(target);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return errno;
    if (const int error = write_all(target, {block.data(), static_cast<size_t>(count)}))
      return error;
    offset += static_cast<uint64_t>(count);
  }
}

int late_write_error(int fd) {
  const int twin = ::fcntl(fd, F_DUPFD_CLOEXEC, 0);
  return twin < 0 || ::close(twin) == 0 ? 0 : errno;
}

UniqueFd create_unnamed_file(const std::string& directory, mode_t mode) {
  UniqueFd file(::open(directory.c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, mode));
  if (file) return file;
  const std::string path = directory + "/.sprof-" + std::to_string(std::random_device()());
  file = UniqueFd(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (file) ::unlink(path.c_str());
  return file;
}

std::string temporary_directory() { return std::string(environment_variable("TMPDIR", "/tmp")); }

bool names_file(const std::string& path, int fd) {
  struct stat opened {};
  struct stat named {};
  return ::fstat(fd, &opened) == 0 && ::stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino && opened.st_dev == named.st_dev;
}

std::string read_link(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = ::readlink(path.c_str(), target.data(), target.size());
  return size > 0 ? std::string(target.data(), static_cast<size_t>(size)) : std::string();
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view directory_name(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return path.substr(0, std::max<size_t>(slash, 1));
}

std::string installed_path(std::string_view library) {
  const std::string program = read_link("/proc/self/exe");
  return fmt::format("{}/lib/sprof/{}", directory_name(directory_name(program)), library);
}

}  // namespace sprof
