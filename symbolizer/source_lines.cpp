#include "symbolizer/source_lines.h"

#include <elfutils/libdw.h>

#include <algorithm>

#include "symbolizer/debug_file.h"

namespace sprof::symbolizer {

class SourceLines::DebugInfo {
 public:
  DebugInfo(const std::string& path, const std::string& build_id) : file_(ElfFile::open(path)) {
    if (!file_ || file_->build_id() != build_id) {
      file_ = find_debug_file(build_id);
    } else if (file_->section(".debug_line") == nullptr) {
      file_ = find_debug_file(*file_, path);
    }
    if (file_) dwarf_.reset(dwarf_begin_elf(file_->handle(), DWARF_C_READ, nullptr));
    if (dwarf_) index_units();
  }

  std::optional<SourceLine> find(uint64_t address) {
    auto unit = std::ranges::upper_bound(units_, address, {}, &UnitRange::start);
    if (unit == units_.begin() || address >= (--unit)->end) return std::nullopt;
    Dwarf_Line* row = dwarf_getsrc_die(&unit->die, address);
    const char* file = dwarf_linesrc(row, nullptr, nullptr);
    int line = 0;
    if (file == nullptr || dwarf_lineno(row, &line) != 0 || line <= 0) return std::nullopt;
    return SourceLine{file, static_cast<uint32_t>(line)};
  }

 private:
  struct UnitRange {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
  };

  // dwarf_addrdie needs .debug_aranges, which clang does not emit.
  void index_units() {
    Dwarf_CU* unit = nullptr;
    Dwarf_Die die;
    while (dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
      Dwarf_Addr base = 0;
      Dwarf_Addr start = 0;
      Dwarf_Addr end = 0;
      for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
        units_.push_back({start, end, die});
      }
    }
    std::ranges::sort(units_, {}, &UnitRange::start);
  }

  std::unique_ptr<ElfFile> file_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
  std::vector<UnitRange> units_;
};

SourceLines::SourceLines() = default;
SourceLines::~SourceLines() = default;

std::optional<SourceLine> SourceLines::find(const std::string& path, const std::string& build_id,
                                            uint64_t address) {
  if (build_id.empty()) return std::nullopt;
  std::unique_ptr<DebugInfo>& info = by_build_id_[build_id];
  if (!info) info = std::make_unique<DebugInfo>(path, build_id);
  return info->find(address);
}

}  // namespace sprof::symbolizer
