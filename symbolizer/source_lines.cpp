#include "symbolizer/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>

#include "symbolizer/debug_file.h"

namespace sprof::symbolizer {
namespace {

// Appends the inlined calls below `scope` that hold the address, outermost first.
bool find_inlined(Dwarf_Die& scope, uint64_t address, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  for (int end = dwarf_child(&scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_namespace && find_inlined(child, address, calls)) return true;
    if (dwarf_haspc(&child, address) != 1) continue;
    if (tag == DW_TAG_inlined_subroutine) calls.push_back(child);
    find_inlined(child, address, calls);
    return true;
  }
  return false;
}

std::string function_name(Dwarf_Die& call) {
  for (const unsigned int name : {DW_AT_linkage_name, DW_AT_name}) {
    Dwarf_Attribute attribute;
    if (const char* text = dwarf_formstring(dwarf_attr_integrate(&call, name, &attribute))) {
      return text;
    }
  }
  return "(inlined)";
}

Dwarf_Word number_of(Dwarf_Die& die, unsigned int name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &number);
  return number;
}

// A relative name counts from the directory that the compiler ran in.
std::string full_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return {};
  Dwarf_Attribute attribute;
  const char* directory = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
  const bool joins = file[0] != '/' && directory != nullptr && directory[0] == '/';
  return joins ? std::string(directory) + '/' + file : file;
}

}  // namespace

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
    Dwarf_Die* unit = unit_at(address);
    if (unit == nullptr) return std::nullopt;
    Dwarf_Line* row = dwarf_getsrc_die(unit, address);
    const char* file = dwarf_linesrc(row, nullptr, nullptr);
    int line = 0;
    if (file == nullptr || dwarf_lineno(row, &line) != 0 || line <= 0) return std::nullopt;
    return SourceLine{full_path(*unit, file), static_cast<uint32_t>(line)};
  }

  std::vector<SourceCall> find_calls(uint64_t address) {
    const std::optional<SourceLine> innermost = find(address);
    if (!innermost) return {};
    Dwarf_Die& unit = *unit_at(address);
    Dwarf_Files* files = nullptr;
    std::vector<Dwarf_Die> inlined;
    if (dwarf_getsrcfiles(&unit, &files, nullptr) == 0) find_inlined(unit, address, inlined);
    std::vector<SourceCall> calls(1);
    for (Dwarf_Die& call : inlined) {
      const char* file = dwarf_filesrc(files, number_of(call, DW_AT_call_file), nullptr, nullptr);
      calls.back().place = {full_path(unit, file),
                            static_cast<uint32_t>(number_of(call, DW_AT_call_line))};
      calls.push_back({function_name(call), {}});
    }
    calls.back().place = *innermost;
    return calls;
  }

 private:
  struct UnitRange {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
  };

  Dwarf_Die* unit_at(uint64_t address) {
    auto unit = std::ranges::upper_bound(units_, address, {}, &UnitRange::start);
    return unit == units_.begin() || address >= (--unit)->end ? nullptr : &unit->die;
  }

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
  return debug_info(path, build_id).find(address);
}

std::vector<SourceCall> SourceLines::find_calls(const std::string& path,
                                                const std::string& build_id, uint64_t address) {
  if (build_id.empty()) return {};
  return debug_info(path, build_id).find_calls(address);
}

SourceLines::DebugInfo& SourceLines::debug_info(const std::string& path,
                                                const std::string& build_id) {
  std::unique_ptr<DebugInfo>& info = by_build_id_[build_id];
  if (!info) info = std::make_unique<DebugInfo>(path, build_id);
  return *info;
}

}  // namespace sprof::symbolizer
