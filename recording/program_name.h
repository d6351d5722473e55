#pragma once

#include <string>
#include <vector>

namespace sprof::recording {

// What is left of a command without its arguments: `python train.py`, `python -m pytest`, `ffmpeg`.
[[nodiscard]] std::vector<std::string> program_and_script(const std::vector<std::string>& command);

}  // namespace sprof::recording
