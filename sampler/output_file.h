#pragma once

#include <string>

#include "base/unique_fd.h"

namespace sprof::sampler {

// The file that a recording goes to. Unless keep() is called, whatever was there is put back.
class OutputFile {
 public:
  // Throws Error if it cannot be created.
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  [[nodiscard]] UniqueFd take_descriptor() { return std::move(fd_); }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_regular() const { return created_; }

  // The earlier file becomes PATH.old.
  void keep();

 private:
  void undo();

  std::string path_;
  std::string set_aside_;
  bool created_ = false;
  UniqueFd fd_;
};

}  // namespace sprof::sampler
