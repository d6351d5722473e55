// From the paths that a user gives to the recordings that they hold.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sprof::recording {

// Where one recording is.
struct Input {
  std::string path;
  uint64_t offset = 0;
  std::string name = path;             // For people. It tells apart those that one file holds.
  std::vector<std::string> repeats{};  // The names of others that hold the same run.
};

// A file may hold several, as after `cat`, and a directory stands for the recordings in it. Of
// those that share data, only the fullest is listed. Throws Error for a path that holds none.
[[nodiscard]] std::vector<Input> find_inputs(const std::vector<std::string>& paths);

}  // namespace sprof::recording
