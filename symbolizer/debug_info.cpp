#include "symbolizer/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>

namespace sprof::symbolizer {
namespace {

template <typename Range>
void add_ranges(Dwarf_Die& die, std::vector<Range>& ranges) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    ranges.push_back({ElfAddress(start), ElfAddress(end), dwarf_dieoffset(&die)});
  }
}

template <typename Range>
void add_functions(Dwarf_Die& scope, std::vector<Range>& ranges) {
  Dwarf_Die child;
  for (int end = dwarf_child(&scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    if (dwarf_tag(&child) == DW_TAG_namespace) add_functions(child, ranges);
    if (dwarf_tag(&child) == DW_TAG_subprogram) add_ranges(child, ranges);
  }
}

template <typename Range>
const Range* range_at(const std::vector<Range>& ranges, ElfAddress address) {
  auto range = std::ranges::upper_bound(ranges, address, {}, &Range::start);
  return range == ranges.begin() || address >= (--range)->end ? nullptr : &*range;
}

// Appends the inlined calls below `scope` that hold the address, outermost first.
void find_inlined(Dwarf_Die& scope, ElfAddress address, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  for (int end = dwarf_child(&scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    if (dwarf_haspc(&child, address.value) != 1) continue;
    if (dwarf_tag(&child) == DW_TAG_inlined_subroutine) calls.push_back(child);
    return find_inlined(child, address, calls);
  }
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

std::string working_directory(Dwarf_Die& unit) {
  Dwarf_Attribute attribute;
  const char* directory = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
  return directory != nullptr ? directory : "";
}

// A relative name counts from the directory that the compiler ran in.
std::string full_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return {};
  const std::string directory = working_directory(unit);
  return file[0] != '/' && directory.starts_with('/') ? directory + '/' + file : file;
}

SourceLine definition_of(Dwarf_Die& unit, Dwarf_Die& function) {
  int line = 0;
  dwarf_decl_line(&function, &line);
  return {full_path(unit, dwarf_decl_file(&function)), static_cast<uint32_t>(line)};
}

}  // namespace

DebugInfo::DebugInfo(std::unique_ptr<ElfFile> file)
    : file_(std::move(file)),
      dwarf_(file_ ? dwarf_begin_elf(file_->handle(), DWARF_C_READ, nullptr) : nullptr, dwarf_end) {
  // dwarf_addrdie needs .debug_aranges, which clang does not emit.
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    add_ranges(die, units_);
  }
  std::ranges::sort(units_, {}, &Range::start);
}

std::optional<SourceLine> DebugInfo::find(ElfAddress address) const {
  const Range* range = range_at(units_, address);
  Dwarf_Die unit;
  if (range == nullptr || dwarf_offdie(dwarf_.get(), range->offset, &unit) == nullptr) {
    return std::nullopt;
  }
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address.value);
  const char* file = dwarf_linesrc(row, nullptr, nullptr);
  int line = 0;
  if (file == nullptr || dwarf_lineno(row, &line) != 0 || line <= 0) return std::nullopt;
  return SourceLine{full_path(unit, file), static_cast<uint32_t>(line)};
}

std::vector<SourceCall> DebugInfo::find_calls(ElfAddress address) {
  const std::optional<SourceLine> innermost = find(address);
  if (!innermost) return {};
  const Range& its_unit = *range_at(units_, address);
  const Range* its_function = range_at(functions_of(its_unit), address);
  Dwarf_Die unit;
  Dwarf_Die function;
  Dwarf_Files* files = nullptr;
  if (its_function == nullptr || dwarf_offdie(dwarf_.get(), its_unit.offset, &unit) == nullptr ||
      dwarf_offdie(dwarf_.get(), its_function->offset, &function) == nullptr ||
      dwarf_getsrcfiles(&unit, &files, nullptr) != 0) {
    return {{"", *innermost}};
  }
  std::vector<Dwarf_Die> inlined;
  find_inlined(function, address, inlined);
  std::vector<SourceCall> calls = {{"", {}, definition_of(unit, function)}};
  for (Dwarf_Die& call : inlined) {
    const char* file = dwarf_filesrc(files, number_of(call, DW_AT_call_file), nullptr, nullptr);
    calls.back().place = {full_path(unit, file),
                          static_cast<uint32_t>(number_of(call, DW_AT_call_line))};
    calls.push_back({function_name(call), {}, definition_of(unit, call)});
  }
  calls.back().place = *innermost;
  return calls;
}

std::vector<CompiledFile> DebugInfo::compiled_files() const {
  std::vector<CompiledFile> files;
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    files.push_back({full_path(die, dwarf_diename(&die)), working_directory(die)});
  }
  return files;
}

const std::vector<DebugInfo::Range>& DebugInfo::functions_of(const Range& unit) {
  const auto [entry, added] = functions_.try_emplace(unit.offset);
  if (Dwarf_Die die; added && dwarf_offdie(dwarf_.get(), unit.offset, &die) != nullptr) {
    add_functions(die, entry->second);
    std::ranges::sort(entry->second, {}, &Range::start);
  }
  return entry->second;
}

}  // namespace sprof::symbolizer
