#pragma once

#include <map>

#include "report/model/profile.h"

namespace sprof::report {

struct SourceFile {
  // When it got its text, as seen from the recording.
  enum class Age {
    kMissing,
    kBefore,
    kDuring,
    kAfter,  // By its date, in a recording without hashes.
    // These two have no lines.
    kOtherText,    // Its hash is not the recorded one.
    kUnconfirmed,  // The recorder could not tell what the job had loaded.
  };

  Age age = Age::kMissing;
  uint64_t written_unix_ns = 0;
  std::vector<std::string> lines;
};

// The lines of a file as Python counts them, in UTF-8 and with spaces for tabs.
[[nodiscard]] std::vector<std::string> decode_source(std::string bytes);

// Source files, as they are on this machine now, less the credentials in them.
class SourceText {
 public:
  explicit SourceText(const Profile& profile) : profile_(profile) {}

  [[nodiscard]] const SourceFile& file(const std::string& name);

  // Without its indentation. Empty if the file is missing, or may not be the one that ran.
  [[nodiscard]] std::string line(const std::string& name, uint32_t number);

 private:
  const Profile& profile_;
  std::map<std::string, SourceFile> files_;
};

}  // namespace sprof::report
