#include "symbolizer/cubin.h"

#include <elfutils/libdw.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "symbolizer/elf_file.h"

namespace sprof::symbolizer {
namespace {

constexpr uint32_t kAbsolute64 = 2;  // The relocation type that NVIDIA calls R_CUDA_64.
constexpr size_t kDeepestInlining = 256;
constexpr std::string_view kUnnamed = "(inlined)";

uint64_t symbol_address(const Elf64_Sym& symbol) {
  return (uint64_t{symbol.st_shndx} << 32) + static_cast<uint32_t>(symbol.st_value);
}

uint64_t section_of(uint64_t address) { return address >> 32; }

Bytes linked_contents(const ElfFile& file, const Elf64_Shdr& section) {
  const auto sections = file.sections();
  return section.sh_link < sections.size() ? file.contents(sections[section.sh_link]) : Bytes{};
}

// A copy whose line table gives each function addresses of its own. libdw would otherwise
// interleave the rows of all of them.
std::unique_ptr<ElfFile> relocate_lines(const ElfFile& file) {
  const Elf64_Shdr* lines = file.section(".debug_line");
  const Elf64_Shdr* with_addends = file.section(".rela.debug_line");
  const Elf64_Shdr* without_addends = file.section(".rel.debug_line");
  if (lines == nullptr) return nullptr;
  const Bytes table = file.contents(*lines);
  std::string image(as_text(file.bytes()));
  for (const Elf64_Shdr* section : {with_addends, without_addends}) {
    if (section == nullptr) continue;
    const Bytes entries = file.contents(*section);
    const Bytes symbols = linked_contents(file, *section);
    const size_t stride = section == with_addends ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    for (size_t at = 0; at + stride <= entries.size(); at += stride) {
      const auto entry = load<Elf64_Rel>(entries.data(), at);
      const auto symbol =
          try_load<Elf64_Sym>(symbols, ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym));
      const auto in_place = try_load<uint64_t>(table, entry.r_offset);
      if (!symbol || !in_place || ELF64_R_TYPE(entry.r_info) != kAbsolute64) continue;
      const uint64_t addend = section == with_addends
                                  ? load<uint64_t>(entries.data(), at + sizeof(Elf64_Rel))
                                  : *in_place;
      const uint64_t address = symbol_address(*symbol) + addend;
      std::memcpy(&image[lines->sh_offset + entry.r_offset], &address, sizeof(address));
    }
  }
  return ElfFile::from_image(std::move(image));
}

}  // namespace

class Cubin::Reader {
 public:
  Reader(Cubin& cubin, size_t image_size) : cubin_(cubin), text_budget_(16 * image_size) {
    cubin_.strings_.emplace_back();
  }

  void read_functions(const ElfFile& file) {
    const MappedSymbols symbols = file.symbols(".symtab");
    for (size_t i = 0; const auto symbol = symbols.at(i); ++i) {
      if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF ||
          symbol->st_shndx >= SHN_LORESERVE) {
        continue;
      }
      const std::string_view name = symbols.name_of(*symbol);
      if (!afford(name)) break;
      const Range range{symbol_address(*symbol), static_cast<uint32_t>(symbol->st_size)};
      cubin_.functions_.emplace(name, range);
      // The name is $kernel$callee.
      if (name.starts_with('$')) {
        cubin_.callees_.push_back({range, std::string(name.substr(name.rfind('$') + 1))});
      }
    }
    std::ranges::sort(cubin_.callees_, {}, [](const Callee& each) { return each.range.address; });
  }

  void read_lines(const ElfFile& relocated) {
    const std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf(
        dwarf_begin_elf(relocated.handle(), DWARF_C_READ, nullptr), dwarf_end);
    Dwarf_CU* unit = nullptr;
    Dwarf_Lines* lines = nullptr;
    size_t count = 0;
    for (Dwarf_Off at = 0, next = 0;
         dwarf_next_lines(dwarf.get(), at, &next, &unit, nullptr, nullptr, &lines, &count) == 0 &&
         next > at;
         at = next) {
      read_unit(dwarf.get(), lines, count);
    }
    std::vector<uint32_t>& order = cubin_.rows_by_address_;
    order.resize(cubin_.rows_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](uint32_t row) { return cubin_.rows_[row].address; });
  }

 private:
  void read_unit(Dwarf* dwarf, Dwarf_Lines* lines, size_t count) {
    std::vector<Dwarf_Line*> entries(count);
    for (size_t i = 0; i < count; ++i) entries[i] = dwarf_onesrcline(lines, i);
    // nvlink joins the units' strings without adjusting the offsets into them.
    const bool names_are_right = !seen_inlining_;
    std::vector<Row>& rows = cubin_.rows_;
    size_t sequence_start = rows.size();
    for (Dwarf_Line* entry : entries) {
      Row row{.address = 0, .line = 0, .file = 0, .function = 0, .caller = kNoCaller};
      int line = 0;
      bool ends = false;
      dwarf_lineaddr(entry, &row.address);
      dwarf_lineno(entry, &line);
      dwarf_lineendsequence(entry, &ends);
      if (!rows.empty() && section_of(rows.back().address) != section_of(row.address)) {
        sequence_start = rows.size();
      }
      row.file = intern(dwarf_linesrc(entry, nullptr, nullptr));
      if (!ends && line > 0 && row.file != 0) row.line = line;
      if (Dwarf_Line* context = dwarf_linecontext(lines, entry)) {
        // ptxas counts the caller's row from the start of the function, and libdw from that of
        // the unit.
        const size_t caller =
            sequence_start + (std::ranges::lower_bound(entries, context) - entries.begin());
        if (caller < rows.size()) row.caller = caller;
        if (names_are_right) row.function = intern(dwarf_linefunctionname(dwarf, entry));
        seen_inlining_ = true;
      }
      // ptxas may write a callee's first row twice, and counts it once.
      if (rows.size() == sequence_start || row != rows.back()) rows.push_back(row);
      if (ends) sequence_start = rows.size();
    }
  }

  // libdw keeps each string at one address. Gives 0, the empty string, for a missing one.
  uint32_t intern(const char* text) {
    if (text == nullptr) return 0;
    const auto [entry, is_new] = string_indexes_.try_emplace(text, 0);
    if (is_new && afford(text)) {
      entry->second = cubin_.strings_.size();
      cubin_.strings_.emplace_back(text);
    }
    return entry->second;
  }

  // Strings may overlap in the file, so a damaged one could ask for the square of its size.
  bool afford(std::string_view text) {
    text_budget_ -= std::min(text_budget_, text.size());
    return text_budget_ > 0;
  }

  Cubin& cubin_;
  size_t text_budget_;
  bool seen_inlining_ = false;
  std::unordered_map<const char*, uint32_t> string_indexes_;
};

std::unique_ptr<Cubin> Cubin::parse(std::string image) {
  const auto header = try_load<Elf64_Ehdr>(text_bytes(image));
  if (!header || header->e_machine != EM_CUDA || header->e_ident[EI_DATA] != ELFDATA2LSB) {
    return nullptr;
  }
  const std::unique_ptr<ElfFile> file = ElfFile::from_image(std::move(image));
  if (!file) return nullptr;
  std::unique_ptr<Cubin> cubin(new Cubin);
  if (const std::unique_ptr<ElfFile> relocated = relocate_lines(*file)) {
    Reader reader(*cubin, file->bytes().size());
    reader.read_functions(*file);
    reader.read_lines(*relocated);
  }
  return cubin;
}

std::vector<CubinLine> Cubin::lines_at(std::string_view mangled_function, uint64_t offset) const {
  const auto function = functions_.find(mangled_function);
  if (function == functions_.end() || offset >= function->second.size) return {};
  const uint64_t address = function->second.address + offset;
  const auto after = std::ranges::upper_bound(rows_by_address_, address, {},
                                              [&](uint32_t row) { return rows_[row].address; });
  if (after == rows_by_address_.begin()) return {};
  const Row* row = &rows_[*(after - 1)];
  if (row->line == 0 || section_of(row->address) != section_of(address)) return {};

  std::vector<CubinLine> lines;
  for (; row->caller != kNoCaller; row = &rows_[row->caller]) {
    if (row->line == 0 || lines.size() >= kDeepestInlining) continue;
    const std::string_view name = row->function != 0 ? strings_[row->function] : kUnnamed;
    lines.push_back({std::string(name), strings_[row->file], row->line});
  }
  if (row->line != 0) {
    const bool in_kernel = !mangled_function.starts_with('$');
    lines.push_back({std::string(in_kernel ? callee_at(address) : std::string_view()),
                     strings_[row->file], row->line});
  }
  std::ranges::reverse(lines);
  return lines;
}

std::string_view Cubin::callee_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(
      callees_, address, {}, [](const Callee& each) { return each.range.address; });
  if (after == callees_.begin()) return {};
  const Callee& callee = *(after - 1);
  if (address - callee.range.address >= callee.range.size) return {};
  return callee.name;
}

}  // namespace sprof::symbolizer
