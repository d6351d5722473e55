#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <span>
#include <utility>

namespace sprof {

// Owns one mmap()ed range and unmaps it exactly once.
class MappedRange {
 public:
  MappedRange() = default;
  MappedRange(MappedRange&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  MappedRange& operator=(MappedRange other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MappedRange() {
    if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
  }

  // Maps the start of `fd`. On failure the result is empty and errno says why.
  static MappedRange map(int fd, size_t size, int protection, int flags) noexcept {
    MappedRange range;
    void* start = ::mmap(nullptr, size, protection, flags, fd, 0);
    if (start != MAP_FAILED) range.bytes_ = {static_cast<std::byte*>(start), size};
    return range;
  }

  // Takes the pages out of this process's resident set. The file keeps their contents.
  void drop_resident_pages() const noexcept {
    if (!bytes_.empty()) ::madvise(bytes_.data(), bytes_.size(), MADV_DONTNEED);
  }

  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return bytes_; }
  explicit operator bool() const noexcept { return !bytes_.empty(); }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace sprof
