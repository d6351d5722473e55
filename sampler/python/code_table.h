#pragma once

#include <list>
#include <memory>
#include <optional>

#include "base/bytes.h"
#include "base/int_map.h"
#include "recording/stack_tables.h"
#include "sampler/python/source_scopes.h"
#include "sampler/python/stack_walker.h"

namespace sprof::python {

// A code object's fields, as they were copied from the process.
struct CodeDescription {
  uint64_t identity = 0;
  int32_t first_line = 0;
  Bytes name;
  uint32_t name_character_size = 1;
  Bytes file;
  uint32_t file_character_size = 1;
  Bytes line_table;
};

// Turns CPython's 1, 2 or 4 bytes a character into UTF-8. The surrogates that stand for
// undecodable bytes in a path become those bytes again.
[[nodiscard]] std::string to_utf8(Bytes characters, uint32_t character_size);

// The code objects and module classes of one process, by identity. It holds two generations, so
// that a process that keeps making code cannot fill the recorder's memory.
class CodeTable {
 public:
  // `minor` is the Python version; `directory` is what relative source paths start from.
  void add(const CodeDescription& description, uint32_t minor, const std::string& directory);

  void add(const ClassName& name);

  [[nodiscard]] bool knows(uint64_t identity) const { return newer_.count(identity) != 0; }

  // Nothing for unknown code; a null symbol for a frame that CPython itself would hide.
  [[nodiscard]] std::optional<recording::StackFrame> resolve(const Frame& frame);

  // Null unless a call of a module of a known class begins with this frame.
  [[nodiscard]] const recording::Symbol* module_class(const Frame& frame);

  [[nodiscard]] bool is_full() const { return newer_bytes_ > 4 * kMiB; }
  // Drops the older generation. Whoever describes code must start describing it anew.
  void age();

 private:
  struct Code {
    recording::Symbol symbol;
    std::string line_table;
    uint32_t minor;
    bool hidden;
    // Callers mostly stand at the same instruction from one sample to the next.
    int64_t last_offset = -1;
    uint32_t last_line = 0;
  };

  Code* find(uint64_t identity);
  const SourceScopes& scopes_of(const std::string& path);

  IntMap<std::unique_ptr<Code>> newer_;
  IntMap<std::unique_ptr<Code>> older_;
  size_t newer_bytes_ = 0;
  std::list<std::pair<std::string, SourceScopes>> recent_sources_;
};

}  // namespace sprof::python
