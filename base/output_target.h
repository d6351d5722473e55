// What the name given to -o stands for, before anything is written there.
#pragma once

#include <string>

#include "base/unique_fd.h"

namespace sprof {

struct OutputTarget {
  // Throws Error for a name that no output can go to.
  explicit OutputTarget(const std::string& name);

  // A pipe, a device, or a file that the caller has opened, as /dev/stdout may be. It is written
  // to, and never replaced.
  [[nodiscard]] UniqueFd open_stream() const;

  std::string path;  // With links followed, unless it is a stream.
  bool is_stream = false;

 private:
  int inherited_ = -1;
};

// Throws the Error for an output that the system has refused.
[[noreturn]] void refuse_output(const std::string& name, int error);

// The first bytes of a file that an output would replace; none if it is missing. Throws Error if
// they cannot be read, as it may then be anything.
[[nodiscard]] std::string read_before_replacing(const std::string& name, size_t size);

// A name in the same directory that nothing has.
[[nodiscard]] std::string unused_name_beside(const std::string& path, std::string_view ending);

}  // namespace sprof
