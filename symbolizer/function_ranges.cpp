#include "symbolizer/function_ranges.h"

#include <dwarf.h>

#include <algorithm>

namespace sprof::symbolizer {
namespace {

// A frame description with 32-bit relative addresses, which is what linkers emit. libdw has no
// call that gives a description's range.
struct Description {
  uint32_t length;
  uint32_t common_entry;  // Zero in a common entry itself.
  int32_t start;          // Relative to this field.
  uint32_t size;
};

}  // namespace

FunctionRanges::FunctionRanges(const ElfFile& file) : file_(file) {
  if (!use_search_table()) index_descriptions();
}

bool FunctionRanges::use_search_table() {
  struct Header {
    uint8_t version, pointer_encoding, count_encoding, table_encoding;
    int32_t eh_frame;
    uint32_t count;
  };
  const auto segments = file_.segments();
  const auto segment = std::ranges::find(segments, PT_GNU_EH_FRAME, &Elf64_Phdr::p_type);
  if (segment == segments.end()) return false;
  const Bytes bytes = file_.at(ElfAddress(segment->p_vaddr));
  const auto header = try_load<Header>(bytes);
  if (!header || header->version != 1 || header->count_encoding != DW_EH_PE_udata4 ||
      header->table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
      header->count > (bytes.size() - sizeof(Header)) / sizeof(Entry) ||
      address_of(bytes.data()) % alignof(Entry) != 0) {
    return false;
  }
  base_ = ElfAddress(segment->p_vaddr);
  entries_ = {reinterpret_cast<const Entry*>(bytes.data() + sizeof(Header)), header->count};
  return true;
}

// Static programs have no search table.
void FunctionRanges::index_descriptions() {
  const Elf64_Shdr* section = file_.section(".eh_frame");
  if (section == nullptr) return;
  base_ = ElfAddress(section->sh_addr);
  const Bytes bytes = file_.contents(*section);
  for (uint64_t offset = 0; const auto entry = try_load<Description>(bytes, offset);
       offset += uint64_t{entry->length} + sizeof(entry->length)) {
    if (entry->length == 0 || entry->common_entry == 0) continue;
    indexed_.push_back({static_cast<int32_t>(offset + offsetof(Description, start) + entry->start),
                        static_cast<int32_t>(offset)});
  }
  std::ranges::sort(indexed_, {}, &Entry::start);
  entries_ = indexed_;
}

const FunctionRanges::Entry* FunctionRanges::last_entry_up_to(ElfAddress address) const {
  const auto after = std::ranges::upper_bound(entries_, static_cast<int64_t>(address - base_), {},
                                              [](Entry entry) { return int64_t{entry.start}; });
  return after != entries_.begin() ? &after[-1] : nullptr;
}

// Descriptions are linked forward only, so this looks for a length that leads to the known one.
std::optional<FunctionRange> FunctionRanges::described_before(ElfAddress start) const {
  constexpr uint64_t kLongestDescription = 64 * kKiB;
  const Entry* const entry = last_entry_up_to(start);
  if (entry == nullptr) return std::nullopt;
  const ElfAddress known = base_ + entry->description;
  ElfAddress end = known;
  for (ElfAddress location = end - 4; known - location < kLongestDescription;
       location = location - 4) {
    const auto description = try_load<Description>(file_.at(location));
    if (!description) break;
    if (location + sizeof(description->length) + description->length != end) continue;
    if (description->common_entry == 0) end = location;
    const ElfAddress other = location + offsetof(Description, start) + description->start;
    const Entry* const listed = last_entry_up_to(other);
    if (listed != nullptr && base_ + listed->description == location) return find(other);
  }
  return std::nullopt;
}

std::optional<FunctionRange> FunctionRanges::find(ElfAddress address) const {
  const Entry* const entry = last_entry_up_to(address);
  if (entry == nullptr) return std::nullopt;
  const ElfAddress start = base_ + entry->start;
  const ElfAddress location = base_ + entry->description;
  const auto description = try_load<Description>(file_.at(location));
  if (!description || location + offsetof(Description, start) + description->start != start ||
      address - start >= description->size) {
    return std::nullopt;
  }
  return FunctionRange{start, description->size};
}

}  // namespace sprof::symbolizer
