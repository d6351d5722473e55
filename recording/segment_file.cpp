#include "recording/segment_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <cstdio>

#include "base/files.h"
#include "base/output_target.h"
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

void SegmentFile::set_path(std::string path) {
  path_ = std::move(path);
  // A mounted object store cannot read a file that is being written.
  watches_header_ = has_own_header();
}

bool SegmentFile::has_own_header() const {
  std::array<char, kFileMagic.size()> start{};
  const ssize_t size = ::pread(file_.get(), start.data(), start.size(), 0);
  return size >= 0 && std::string_view(start.data(), start.size()) == kFileMagic;
}

void SegmentFile::start_over() {
  was_overwritten_ = needs_new_segment_ = true;
  UniqueFd fresh = create_unnamed_file(temporary_directory(), 0600);
  error_ = fresh ? write_all(fresh.get(), file_header()) : errno;
  file_ = std::move(fresh);
  size_ = sizeof(FileHeader);
  segment_starts_ = {size_};
}

void SegmentFile::begin_segment() {
  if (max_size_ == 0) segment_starts_.clear();
  segment_starts_.push_back(size_);
  needs_new_segment_ = false;
}

void SegmentFile::append(std::string_view chunk) {
  if (error_ == 0 && watches_header_ && !has_own_header()) start_over();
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

  const std::string scratch = unused_name_beside(path_, ".new");
  struct stat status {};
  const bool is_ours = names_file(path_, file_.get());
  const bool is_free = !is_ours && ::lstat(path_.c_str(), &status) != 0;
  UniqueFd copy;
  if (is_ours || is_free) {
    copy = UniqueFd(::open(scratch.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  }
  const bool has_name = static_cast<bool>(copy);
  if (!has_name && !is_ours) copy = create_unnamed_file(temporary_directory(), 0600);
  error_ = copy ? write_all(copy.get(), file_header()) : errno;
  if (error_ == 0) error_ = copy_file(file_.get(), segment_starts_.front(), copy.get());
  // The user may have shared it.
  if (error_ == 0 && ::fstat(file_.get(), &status) == 0)
    ::fchmod(copy.get(), status.st_mode & 0777);
  if (error_ == 0 && has_name && ::rename(scratch.c_str(), path_.c_str()) != 0) error_ = errno;
  if (error_ != 0) {
    if (has_name) ::unlink(scratch.c_str());
    return;
  }
  file_ = std::move(copy);
  size_ -= dropped;
  for (uint64_t& start : segment_starts_) start -= dropped;
  has_shed_ = true;
}

}  // namespace sprof::recording
