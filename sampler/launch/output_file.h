#pragma once

#include <functional>
#include <optional>
#include <string>

#include "recording/segment_file.h"
#include "sampler/launch/output_lock.h"

namespace sprof::sampler {

// The file that a recording goes to. Unless keep() is called, whatever was there is put back.
class OutputFile {
 public:
  // Takes another name if a recorder is writing `wanted`, and tells `warn`. Throws Error if the
  // file cannot be created, or if that would cost anything but an earlier recording.
  OutputFile(const std::string& wanted, std::function<void(const std::string&)> warn);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  [[nodiscard]] UniqueFd take_descriptor() { return std::move(fd_); }
  // As the user knows it.
  [[nodiscard]] const std::string& name() const { return name_; }
  // With links followed.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_regular() const { return is_regular_; }

  // The earlier recording becomes PATH.old.
  void keep();

  // For when the recording is over. If it has been moved or deleted meanwhile, this gives it a
  // name again, and tells `warn`. Throws Error if there is room for it nowhere.
  void recover(const recording::SegmentFile& file);

 private:
  std::string claim();
  void create();
  void undo();

  std::function<void(const std::string&)> warn_;
  std::optional<OutputLock> lock_;
  std::string name_;
  std::string path_;
  std::string set_aside_;
  bool is_regular_ = false;
  bool created_ = false;
  bool was_empty_ = false;
  UniqueFd fd_;
};

}  // namespace sprof::sampler
