// Trials that may crash, hang or leave a mark on their process, and so get one of their own.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace sprof::cli::doctor {

struct Outcome {
  bool succeeded = false;
  std::string text;  // What it gave, or else why it failed.
  bool crashed = false;
};

// The trial fails by throwing.
[[nodiscard]] Outcome try_in_child(const std::function<std::string()>& trial);

// Runs this program. The text is its standard output, or if it fails its last message. Each of
// `variables` is NAME=VALUE.
[[nodiscard]] Outcome run_sprof(std::vector<std::string> arguments,
                                std::vector<std::string> variables = {});

// A folder for trial recordings, which is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] std::string file(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

}  // namespace sprof::cli::doctor
