#pragma once

#include <elf.h>

#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/unique_fd.h"
#include "symbolizer/addresses.h"

struct Elf;

namespace sprof::symbolizer {

// A symbol table as it lies in its file's mapping. Reading it makes it resident.
struct MappedSymbols {
  Bytes entries;
  Bytes names;

  [[nodiscard]] size_t size() const { return entries.size() / sizeof(Elf64_Sym); }
  // Nothing past the end.
  [[nodiscard]] std::optional<Elf64_Sym> at(size_t index) const {
    return try_load<Elf64_Sym>(entries, index * sizeof(Elf64_Sym));
  }
  [[nodiscard]] std::string_view name_of(const Elf64_Sym& symbol, size_t limit = ~0UL) const {
    return c_string(slice(names, symbol.st_name, limit));
  }
};

// A 64-bit ELF file.
class ElfFile {
 public:
  // Null if it cannot be read or is no such file.
  static std::unique_ptr<ElfFile> open(const std::string& path);
  static std::unique_ptr<ElfFile> from_image(std::string image);
  // Linux maps the same vDSO into every process.
  static std::unique_ptr<ElfFile> own_vdso();

  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  [[nodiscard]] Elf* handle() const { return elf_; }
  [[nodiscard]] Bytes bytes() const { return bytes_; }
  [[nodiscard]] ElfAddress entry() const { return entry_; }
  [[nodiscard]] uint64_t modified_ns() const { return modified_ns_; }
  [[nodiscard]] const std::string& build_id() const { return build_id_; }
  [[nodiscard]] std::span<const Elf64_Phdr> segments() const { return segments_; }
  [[nodiscard]] std::span<const Elf64_Shdr> sections() const { return sections_; }
  // Null if there is none, or it has no contents in this file.
  [[nodiscard]] const Elf64_Shdr* section(std::string_view name) const;
  [[nodiscard]] Bytes contents(const Elf64_Shdr& section) const;
  // Empty if there is no such table.
  [[nodiscard]] MappedSymbols symbols(std::string_view section_name) const;

  // From `address` to the end of its segment; empty if the file does not hold it.
  [[nodiscard]] Bytes at(ElfAddress address) const;
  [[nodiscard]] bool is_code(ElfAddress address) const;

  // Copies without touching the mapping, which keeps large tables out of the resident set.
  size_t read(FileOffset offset, std::span<std::byte> out) const;
  [[nodiscard]] Bytes read_at_address(ElfAddress address, std::span<std::byte> buffer) const;
  [[nodiscard]] std::string read_string(FileOffset offset) const;

  // False once the file was rewritten in place. Its mapping may then fault, or mislead.
  [[nodiscard]] bool unchanged() const;
  [[nodiscard]] bool same_file_as(const ElfFile& other) const { return inode_ == other.inode_; }
  void drop_resident_pages() const;

 private:
  ElfFile() = default;
  bool parse();
  // Empty if the path no longer leads to this file.
  [[nodiscard]] UniqueFd reopen() const;

  std::string path_;
  UniqueFd fd_;        // Empty if descriptors are scarce.
  std::string image_;  // Of a file that exists only in memory.
  Bytes bytes_;
  uint64_t modified_ns_ = 0;
  std::pair<uint64_t, uint64_t> inode_;
  Elf* elf_ = nullptr;
  ElfAddress entry_;
  std::string build_id_;
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<std::string> section_names_;
};

}  // namespace sprof::symbolizer
