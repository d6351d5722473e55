#pragma once

#include <string>

namespace sprof::cli {

// Records a running job into a small temporary file, from a child process that ends and removes
// the file when we do. Returns the file's path once it exists. Throws Error if it cannot attach.
[[nodiscard]] std::string record_in_background(int pid);

}  // namespace sprof::cli
