#pragma once

#include <optional>

#include "symbolizer/elf_file.h"

namespace sprof::symbolizer {

struct FunctionRange {
  ElfAddress start;
  uint64_t size = 0;
};

// Where functions begin and end according to .eh_frame, which stripping leaves in place.
class FunctionRanges {
 public:
  // `file` outlives this object.
  explicit FunctionRanges(const ElfFile& file);

  [[nodiscard]] std::optional<FunctionRange> find(ElfAddress address) const;
  // The function whose description comes just before that of the one at `start`.
  [[nodiscard]] std::optional<FunctionRange> described_before(ElfAddress start) const;

 private:
  // As in .eh_frame_hdr: both are relative to `base_`.
  struct Entry {
    int32_t start;
    int32_t description;
  };

  [[nodiscard]] const Entry* last_entry_up_to(ElfAddress address) const;
  bool use_search_table();
  void index_descriptions();

  const ElfFile& file_;
  ElfAddress base_;
  std::span<const Entry> entries_;
  std::vector<Entry> indexed_;
};

}  // namespace sprof::symbolizer
