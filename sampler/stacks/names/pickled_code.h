// cloudpickle sends functions to joblib's, Dask's and Ray's workers without their file's name.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "recording/records.h"

namespace sprof::python {

// Gives such a function its file back, from among the user's files that the job was seen to run.
// One serves all processes, as a worker never runs the script that its tasks come from.
class PickledCode {
 public:
  // For every Python function that is met. `directory` is what a relative file starts from.
  // The file stays as it is unless exactly one has that definition on that line.
  void restore_file(recording::Function& function, uint32_t first_line,
                    const std::string& directory);

 private:
  struct Search {
    size_t files_read = 0;
    size_t matches = 0;
    size_t last_match = 0;
  };

  void note_file(const std::string& file, const std::string& directory);

  std::vector<std::string> files_;
  // By name and first line. Each batch of tasks brings a new copy of the same code.
  std::map<std::pair<std::string, uint32_t>, Search> searches_;
};

[[nodiscard]] PickledCode& pickled_code();

// Whether code of this qualified name may begin on that line of `source`.
[[nodiscard]] bool defines_at(std::string_view source, std::string_view name, uint32_t first_line);

}  // namespace sprof::python
