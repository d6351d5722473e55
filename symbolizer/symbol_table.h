#pragma once

#include <optional>

#include "symbolizer/elf_file.h"

namespace sprof::symbolizer {

// The function symbols of one file. Names stay on disk: libtorch has 77 MB of them.
class SymbolTable {
 public:
  // Uses the full table, or else the dynamic one. `file` outlives this object.
  explicit SymbolTable(const ElfFile& file);

  // The start of the symbol whose extent holds `address`. Never that of a mere neighbour.
  [[nodiscard]] std::optional<uint64_t> start_of(uint64_t address) const;

  // The best known of the names that begin at `start`, or none.
  [[nodiscard]] std::string name_at(uint64_t start) const;

 private:
  struct Entry {
    uint64_t start;
    uint32_t size : 31;
    uint32_t local : 1;
    uint32_t name;
  };

  const ElfFile& file_;
  uint64_t names_offset_ = 0;
  std::vector<Entry> entries_;  // By start.
};

}  // namespace sprof::symbolizer
