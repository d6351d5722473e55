#pragma once

#include <string>

#include "base/unique_fd.h"

namespace sprof::sampler {

// Keeps other recorders, on any host, away from one path.
//
// The lock is a file that is created exclusively, as that works on every shared file system, while
// advisory locks may reach one host only. They serve to tell that a holder on this host has died.
class OutputLock {
 public:
  OutputLock(const std::string& recording, const std::string& host);
  OutputLock(const OutputLock&) = delete;
  OutputLock& operator=(const OutputLock&) = delete;
  ~OutputLock();

  // False too where no lock can be made, and hence no recording either.
  [[nodiscard]] bool is_held_by_another() const { return held_by_another_; }
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  UniqueFd file_;
  bool held_by_another_ = false;
};

}  // namespace sprof::sampler
