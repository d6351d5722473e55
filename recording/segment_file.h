#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "base/unique_fd.h"

namespace sprof::recording {

// The file under a writer. With a size limit it sheds its oldest segments. After a failure it
// takes nothing more.
class SegmentFile {
 public:
  // Writes the file header.
  explicit SegmentFile(UniqueFd file);

  // `path` names this file, which is replaced each time it sheds. If something else takes that
  // name or writes over the file, it is left alone, and the recording goes on in a file without
  // one.
  void set_path(std::string path);
  // Needs the path.
  void limit_size(uint64_t max_size) { max_size_ = max_size; }

  void begin_segment();
  void append(std::string_view chunk);

  [[nodiscard]] int descriptor() const { return file_.get(); }
  [[nodiscard]] uint64_t size() const { return size_; }
  [[nodiscard]] uint64_t segment_size() const { return size_ - segment_starts_.back(); }
  // Zero without a limit.
  [[nodiscard]] uint64_t max_size() const { return max_size_; }
  [[nodiscard]] bool has_shed() const { return has_shed_; }
  [[nodiscard]] bool was_overwritten() const { return was_overwritten_; }
  // The open segment has lost its start, and with it what later chunks refer to.
  [[nodiscard]] bool needs_new_segment() const { return needs_new_segment_; }
  // The errno of what failed, or zero.
  [[nodiscard]] int error() const { return error_; }

 private:
  void shed(uint64_t wanted_size);
  [[nodiscard]] bool has_own_header() const;
  void start_over();

  UniqueFd file_;
  std::string path_;
  uint64_t size_ = 0;
  uint64_t max_size_ = 0;
  std::deque<uint64_t> segment_starts_;
  bool has_shed_ = false;
  bool watches_header_ = false;
  bool was_overwritten_ = false;
  bool needs_new_segment_ = false;
  int error_ = 0;
};

}  // namespace sprof::recording
