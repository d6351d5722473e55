#include "recording/segment_file.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <cstdio>

#include "base/files.h"
#include "recording/chunks.h"
#include "recording/format.h"

namespace sprof::recording {
namespace {

// The job's next checkpoint matters more than the rest of its profile.
bool crowds_out_the_job(int fd, uint64_t size, uint64_t growth) {
  constexpr uint64_t kBytesBetweenChecks = 64 * kKiB;
  struct stat status {};
  struct statvfs disk {};
  return size / kBytesBetweenChecks != (size + growth) / kBytesBetweenChecks &&
         ::fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && ::fstatvfs(fd, &disk) == 0 &&
         disk.f_blocks != 0 && (size + 2 * growth) > disk.f_bavail * disk.f_frsize;
}

}  // namespace

SegmentFile::SegmentFile(UniqueFd file) : file_(std::move(file)) { append(file_header()); }

void SegmentFile::limit_size(std::string path, uint64_t max_size) {
  path_ = std::move(path);
  max_size_ = max_size;
}

void SegmentFile::begin_segment() {
  if (max_size_ == 0) segment_starts_.clear();
  segment_starts_.push_back(size_);
}

void SegmentFile::append(std::string_view chunk) {
  // Shedding copies the file, so it makes room for a good while.
  if (error_ == 0 && max_size_ != 0 && size_ + chunk.size() > max_size_) {
    shed(std::min(max_size_ * 3 / 4, max_size_ - std::min<uint64_t>(max_size_, chunk.size())));
  }
  if (error_ == 0 && max_size_ == 0 && crowds_out_the_job(file_.get(), size_, chunk.size())) {
    error_ = ENOSPC;
  }
  if (error_ == 0) error_ = write_all(file_.get(), chunk);
  if (error_ == 0) size_ += chunk.size();
}

// The copy replaces the file in one step, so a reader or a kill always finds a whole recording.
void SegmentFile::shed(uint64_t wanted_size) {
  while (segment_starts_.size() > 1 &&
         sizeof(FileHeader) + size_ - segment_starts_.front() > wanted_size) {
    segment_starts_.pop_front();
  }
  const uint64_t dropped = segment_starts_.front() - sizeof(FileHeader);
  if (dropped == 0) return;

  const std::string scratch = path_ + "." + std::to_string(::getpid()) + ".new";
  struct stat status {};
  ::fstat(file_.get(), &status);
  UniqueFd copy(
      ::open(scratch.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode & 0777));
  error_ = copy ? copy_from(segment_starts_.front(), copy.get()) : errno;
  if (error_ == 0 && ::rename(scratch.c_str(), path_.c_str()) != 0) error_ = errno;
  if (error_ != 0) {
    if (copy) ::unlink(scratch.c_str());
    return;
  }
  file_ = std::move(copy);
  size_ -= dropped;
  for (uint64_t& start : segment_starts_) start -= dropped;
  has_shed_ = true;
}

int SegmentFile::copy_from(uint64_t offset, int target) const {
  if (const int error = write_all(target, file_header())) return error;
  for (auto at = static_cast<off_t>(offset); static_cast<uint64_t>(at) < size_;) {
    const ssize_t copied = ::sendfile(target, file_.get(), &at, size_ - static_cast<uint64_t>(at));
    if (copied == 0) return EIO;
    if (copied < 0 && errno != EINTR) return errno;
  }
  return 0;
}

}  // namespace sprof::recording
