#include "symbolizer/symbol_table.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/files.h"
#include "base/text.h"
#include "symbolizer/demangle.h"

namespace sprof::symbolizer {
namespace {

constexpr auto kStart = [](const auto& entry) { return ElfAddress(entry.start); };

uint64_t key_of(std::string_view name, uint32_t unit) {
  return std::hash<std::string_view>()(name) + unit;
}

const Elf64_Shdr* best_table(const ElfFile& file) {
  const Elf64_Shdr* table = file.section(".symtab");
  if (table == nullptr) table = file.section(".dynsym");
  return table != nullptr && table->sh_link < file.sections().size() ? table : nullptr;
}

}  // namespace

void for_each_symbol(const ElfFile& file,
                     const std::function<void(const Elf64_Sym&, FileOffset names_offset)>& visit) {
  const Elf64_Shdr* table = best_table(file);
  if (table == nullptr) return;
  const FileOffset names_offset(file.sections()[table->sh_link].sh_offset);
  const size_t count = file.contents(*table).size() / sizeof(Elf64_Sym);
  std::vector<Elf64_Sym> block(std::min<size_t>(count, 4096));
  for (size_t done = 0; done < count; done += block.size()) {
    const std::span wanted(block.data(), std::min(block.size(), count - done));
    const size_t size = file.read(FileOffset(table->sh_offset) + done * sizeof(Elf64_Sym),
                                  std::as_writable_bytes(wanted));
    for (const Elf64_Sym& symbol : wanted.first(size / sizeof(Elf64_Sym))) {
      visit(symbol, names_offset);
    }
  }
}

SymbolTable::SymbolTable(const ElfFile& file) : file_(file) {
  const Elf64_Shdr* table = best_table(file);
  if (table == nullptr) return;
  // Growing would need twice the memory; the unused part stays untouched.
  entries_.reserve(file.contents(*table).size() / sizeof(Elf64_Sym));
  uint32_t unit = 0;
  for_each_symbol(file, [&](const Elf64_Sym& symbol, FileOffset names_offset) {
    names_offset_ = names_offset;
    const int type = ELF64_ST_TYPE(symbol.st_info);
    // A file's local symbols follow its name. The linker's own follow an empty one.
    if (type == STT_FILE) {
      const bool counts = symbol.st_name != 0 && units_.size() < kMaxUnits;
      if (counts) units_.push_back(symbol.st_name);
      unit = counts ? static_cast<uint32_t>(units_.size()) : 0;
    }
    // Hand-written assembly often leaves its functions without a type.
    const bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC ||
                             (type == STT_NOTYPE && file.is_code(ElfAddress(symbol.st_value)));
    if (!is_function || symbol.st_shndx == SHN_UNDEF || symbol.st_name == 0) return;
    const bool is_local = ELF64_ST_BIND(symbol.st_info) == STB_LOCAL;
    entries_.push_back({symbol.st_value, is_local ? unit : 0,
                        static_cast<uint32_t>(symbol.st_size) & 0x7fffffff, is_local,
                        symbol.st_name});
  });
  std::ranges::sort(entries_, {}, kStart);
}

std::optional<ElfAddress> SymbolTable::start_of(ElfAddress address) const {
  // Labels and aliases may lie between a function's start and the address.
  constexpr int kMaxNested = 16;
  auto entry = std::ranges::upper_bound(entries_, address, {}, kStart);
  for (int tried = 0; tried < kMaxNested && entry != entries_.begin(); ++tried) {
    --entry;
    if (address - kStart(*entry) < entry->size) return kStart(*entry);
  }
  return std::nullopt;
}

std::string SymbolTable::name_at(ElfAddress start) const {
  constexpr size_t kMaxAliases = 64;
  const std::span aliases(std::ranges::lower_bound(entries_, start, {}, kStart),
                          std::ranges::upper_bound(entries_, start, {}, kStart));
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

std::string SymbolTable::unit_of(ElfAddress start, const std::string& name) {
  const std::string plain = without_clone_suffix(name);
  const bool is_mangled = plain.starts_with("_Z") || plain.starts_with("_R");
  if (name.empty() || (is_mangled && !is_private_to_its_file(plain))) return {};
  // Link-time optimisation loses the files, and numbers the namesakes.
  std::string_view suffix = std::string_view(name).substr(plain.size());
  if (suffix.starts_with(".lto_priv.") || suffix.starts_with(".llvm.")) {
    suffix = suffix.substr(1, suffix.find('.', suffix.find('.', 1) + 1) - 1);
    return suffix != "lto_priv.0" ? std::string(suffix) : std::string();
  }
  const std::span aliases(std::ranges::lower_bound(entries_, start, {}, kStart),
                          std::ranges::upper_bound(entries_, start, {}, kStart));
  if (aliases.empty() ||
      std::ranges::any_of(aliases, [](Entry entry) { return entry.unit == 0; })) {
    return {};
  }
  const auto unit = static_cast<uint32_t>(aliases.front().unit);
  // The copies of a public function are local too.
  const bool is_copy_of_public =
      !is_mangled && plain != name && !has_c_function(plain, unit) && has_c_function(plain, 0);
  return is_copy_of_public ? std::string() : unit_name(unit);
}

std::string SymbolTable::unit_name(uint32_t unit) {
  if (unit_names_.empty()) {
    std::map<std::string, int> seen;
    for (const uint32_t offset : units_) {
      std::string name(base_name(file_.read_string(names_offset_ + offset)));
      // Link-time optimisation's units are not the user's.
      if (name.starts_with('<') || contains(name, ".ltrans")) name.clear();
      if (const int count = ++seen[name]; count > 1 && !name.empty()) {
        name += " #" + std::to_string(count);
      }
      unit_names_.push_back(std::move(name));
    }
  }
  return unit_names_[unit - 1];
}

bool SymbolTable::has_c_function(std::string_view name, uint32_t unit) {
  constexpr size_t kLongestName = 512;
  if (!c_functions_) {
    std::vector<std::pair<uint32_t, uint32_t>> names;
    names.reserve(entries_.size());
    for (const Entry& entry : entries_)
      names.emplace_back(entry.name, static_cast<uint32_t>(entry.unit));
    std::ranges::sort(names);
    c_functions_.emplace();
    std::vector<std::byte> block(64 * kKiB);
    Bytes window;
    uint64_t window_offset = 0;
    for (const auto& [offset, its_unit] : names) {
      if (offset + kLongestName > window_offset + window.size()) {
        window_offset = offset;
        window = {block.data(), file_.read(names_offset_ + offset, block)};
      }
      const std::string_view text = c_string(slice(window, offset - window_offset, kLongestName));
      if (!text.starts_with("_Z")) c_functions_->push_back(key_of(text, its_unit));
    }
    std::ranges::sort(*c_functions_);
  }
  return std::ranges::binary_search(*c_functions_, key_of(name, unit));
}

}  // namespace sprof::symbolizer
