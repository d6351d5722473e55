#pragma once

#include <map>
#include <optional>

#include "symbolizer/elf_file.h"

struct Dwarf;

namespace sprof::symbolizer {

struct SourceLine {
  std::string file;
  uint32_t line = 0;
};

struct SourceCall {
  std::string function;  // Mangled, where the compiler kept that name.
  SourceLine place;
  SourceLine definition{};
};

struct CompiledFile {
  std::string path;
  std::string working_directory;  // The compiler's.
};

// One file's DWARF lines. A compiled file's line table is loaded when it is first needed.
class DebugInfo {
 public:
  // `file` may be null, or have no DWARF. Nothing is found then.
  explicit DebugInfo(std::unique_ptr<ElfFile> file);

  [[nodiscard]] std::optional<SourceLine> find(ElfAddress address) const;

  // The line in the function that holds the address, whose name is left empty, and then the line
  // in each function that was inlined there.
  [[nodiscard]] std::vector<SourceCall> find_calls(ElfAddress address);

  [[nodiscard]] std::vector<CompiledFile> compiled_files() const;

 private:
  // Code that a unit or a function covers.
  struct Range {
    ElfAddress start;
    ElfAddress end;
    uint64_t offset;  // Of its DIE.
  };

  [[nodiscard]] const std::vector<Range>& functions_of(const Range& unit);

  std::unique_ptr<ElfFile> file_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
  std::vector<Range> units_;                          // By start.
  std::map<uint64_t, std::vector<Range>> functions_;  // By their unit's offset, and then by start.
};

}  // namespace sprof::symbolizer
