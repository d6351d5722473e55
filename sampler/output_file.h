#pragma once

#include <functional>
#include <optional>
#include <string>

#include "sampler/output_lock.h"

namespace sprof::sampler {

// The file that a recording goes to. Unless keep() is called, whatever was there is put back.
class OutputFile {
 public:
  // Takes another name if a recorder is writing `wanted`, and tells `warn`. Throws Error if the
  // file cannot be created.
  OutputFile(const std::string& wanted, const std::function<void(const std::string&)>& warn);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  [[nodiscard]] UniqueFd take_descriptor() { return std::move(fd_); }
  // As the user knows it.
  [[nodiscard]] const std::string& name() const { return name_; }
  // With links followed.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_regular() const { return created_; }

  // The earlier file becomes PATH.old.
  void keep();

 private:
  std::string claim();
  void undo();

  std::optional<OutputLock> lock_;
  std::string name_;
  std::string path_;
  std::string set_aside_;
  bool created_ = false;
  UniqueFd fd_;
};

}  // namespace sprof::sampler
