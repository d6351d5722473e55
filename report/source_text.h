#pragma once

#include <map>

#include "report/model.h"

namespace sprof::report {

// Lines of source files, as they are on this machine now.
class SourceText {
 public:
  explicit SourceText(const Profile& profile) : profile_(profile) {}

  // Without its indentation. Empty if the file is missing, or newer than the recording.
  [[nodiscard]] std::string line(const std::string& file, uint32_t number);

 private:
  [[nodiscard]] std::string read_source(const std::string& file) const;

  const Profile& profile_;
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace sprof::report
