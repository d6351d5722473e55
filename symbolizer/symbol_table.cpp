#include "symbolizer/symbol_table.h"

#include <algorithm>
#include <tuple>

namespace sprof::symbolizer {

SymbolTable::SymbolTable(const ElfFile& file) : file_(file) {
  const Elf64_Shdr* table = file.section(".symtab");
  if (table == nullptr) table = file.section(".dynsym");
  if (table == nullptr || table->sh_link >= file.sections().size()) return;
  names_offset_ = file.sections()[table->sh_link].sh_offset;

  const size_t count = file.contents(*table).size() / sizeof(Elf64_Sym);
  entries_.reserve(count);  // Growing would need twice the memory; the unused part stays untouched.
  std::vector<Elf64_Sym> block(4096);
  for (size_t done = 0; done < count; done += block.size()) {
    const std::span wanted(block.data(), std::min(block.size(), count - done));
    const size_t size =
        file.read(table->sh_offset + done * sizeof(Elf64_Sym), std::as_writable_bytes(wanted));
    for (const Elf64_Sym& symbol : wanted.first(size / sizeof(Elf64_Sym))) {
      const int type = ELF64_ST_TYPE(symbol.st_info);
      // Hand-written assembly often leaves its functions without a type.
      const bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC ||
                               (type == STT_NOTYPE && file.is_code(symbol.st_value));
      if (!is_function || symbol.st_shndx == SHN_UNDEF || symbol.st_name == 0) continue;
      entries_.push_back({symbol.st_value, static_cast<uint32_t>(symbol.st_size) & 0x7fffffff,
                          ELF64_ST_BIND(symbol.st_info) == STB_LOCAL, symbol.st_name});
    }
  }
  std::ranges::sort(entries_, {}, &Entry::start);
}

std::optional<uint64_t> SymbolTable::start_of(uint64_t address) const {
  // Labels and aliases may lie between a function's start and the address.
  constexpr int kMaxNested = 16;
  auto entry = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
  for (int tried = 0; tried < kMaxNested && entry != entries_.begin(); ++tried) {
    --entry;
    if (address - entry->start < entry->size) return entry->start;
  }
  return std::nullopt;
}

std::string SymbolTable::name_at(uint64_t start) const {
  constexpr size_t kMaxAliases = 64;
  const std::span aliases(std::ranges::lower_bound(entries_, start, {}, &Entry::start),
                          std::ranges::upper_bound(entries_, start, {}, &Entry::start));
  // Exported before local, then `malloc` before `__libc_malloc`.
  std::optional<std::tuple<bool, size_t, size_t, std::string>> best;
  for (const Entry& entry : aliases.first(std::min(aliases.size(), kMaxAliases))) {
    std::string name = file_.read_string(names_offset_ + entry.name);
    name.resize(std::min(name.size(), name.find('@')));
    std::tuple rank(entry.local != 0, name.find_first_not_of('_'), name.size(), name);
    if (!best || rank < *best) best = std::move(rank);
  }
  return best ? std::get<std::string>(*best) : std::string();
}

}  // namespace sprof::symbolizer
