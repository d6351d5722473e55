#pragma once

#include <functional>
#include <optional>

#include "symbolizer/elf_file.h"

namespace sprof::symbolizer {

// Visits the full symbol table, or else the dynamic one, without making it resident. A symbol's
// name lies at `names_offset + st_name` in the file.
void for_each_symbol(const ElfFile& file,
                     const std::function<void(const Elf64_Sym&, FileOffset names_offset)>& visit);

// The function symbols of one file. Names stay on disk: libtorch has 77 MB of them.
class SymbolTable {
 public:
  // Uses the full table, or else the dynamic one. `file` outlives this object.
  explicit SymbolTable(const ElfFile& file);

  // The start of the symbol whose extent holds `address`. Never that of a mere neighbour.
  [[nodiscard]] std::optional<ElfAddress> start_of(ElfAddress address) const;

  // The best known of the names that begin at `start`, or none.
  [[nodiscard]] std::string name_at(ElfAddress start) const;

  // For a function that is private to its source file, that file's name, as others may have one of
  // the same name. Empty for the rest. The copies that a compiler makes of a function share it.
  [[nodiscard]] std::string unit_of(ElfAddress start, const std::string& name);

 private:
  static constexpr size_t kMaxUnits = (1 << 20) - 1;

  struct Entry {
    uint64_t start : 44;
    uint64_t unit : 20;  // From 1; zero for a function that others can call.
    uint32_t size : 31;
    uint32_t local : 1;
    uint32_t name;
  };

  std::string unit_name(uint32_t unit);
  bool has_c_function(std::string_view name, uint32_t unit);

  const ElfFile& file_;
  FileOffset names_offset_;
  std::vector<Entry> entries_;   // By start.
  std::vector<uint32_t> units_;  // Where their names are.
  // Made on first use.
  std::vector<std::string> unit_names_;
  std::optional<std::vector<uint64_t>> c_functions_;  // Sorted hashes of name and unit.
};

}  // namespace sprof::symbolizer
