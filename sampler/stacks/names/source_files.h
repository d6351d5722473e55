#pragma once

#include <list>
#include <string>

#include "base/int_map.h"
#include "sampler/cpython/inspect/line_table.h"
#include "sampler/stacks/names/source_scopes.h"

namespace sprof::python {

// The process in which a code object was met.
struct Whereabouts {
  std::string first_directory;      // Where the process began.
  std::string current_directory{};  // Needed only for a relative file name.
  int pid = 0;                      // Zero to look at our own files.
};

// What a code object says of its source.
struct SourceClues {
  const std::string& file;
  std::string_view name;
  uint32_t first_line;
  const LineTable& lines;
};

// Finds the files that one process's code came from, and what they held.
class SourceFiles {
 public:
  struct Source {
    std::string path;  // Absolute. Empty if no file, or more than one, could be the one.
    uint64_t hash;     // As in recording::Function.
  };

  [[nodiscard]] Source identify(const SourceClues& clues, const Whereabouts& where);

 private:
  // The file that a relative name last stood for, and where the process was then.
  struct Choice {
    std::string file, current_directory, path;
  };

  // A file as it was first seen.
  struct Version {
    uint64_t hash = 0;
    bool is_settled = false;  // Further code from it need not be checked.
  };

  std::string resolve(const SourceClues& clues, const Whereabouts& where);

  IntMap<Version> versions_;  // By the hash of the path.
  std::list<std::string> directories_;
  std::list<Choice> choices_;
};

// Of the file as it is now. It lasts until the next call of anything here.
[[nodiscard]] const SourceScopes& scopes_of(const std::string& path, int pid);

}  // namespace sprof::python
