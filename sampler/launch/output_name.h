// Names for the recordings of jobs that have many recorders.
#pragma once

#include <functional>
#include <string>

namespace sprof::sampler {

// Where one recorder runs.
struct RecorderPlace {
  std::string host;
  int pid = 0;
  std::function<std::string(const char*)> variable;  // Empty for one that is not set.

  static RecorderPlace of_this_process();
};

struct OutputName {
  std::string path;
  bool rank_was_added = false;
};

// Fills in the placeholders of -o. A name without any gets the rank if a launcher has started
// this recorder as one of several. Throws Error for a placeholder that has no value.
[[nodiscard]] OutputName name_output(std::string_view pattern, bool is_default,
                                     const RecorderPlace& place);

// "run.data" and "x" give "run.x.data".
[[nodiscard]] std::string with_tag(std::string_view path, std::string_view tag);

}  // namespace sprof::sampler
