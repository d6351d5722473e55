#pragma once

#include <optional>

#include "symbolizer/elf_file.h"

namespace sprof::symbolizer {

struct FunctionRange {
  uint64_t start = 0;
  uint64_t size = 0;
};

// Where functions begin and end according to .eh_frame, which stripping leaves in place.
class FunctionRanges {
 public:
  // `file` outlives this object.
  explicit FunctionRanges(const ElfFile& file);

  [[nodiscard]] std::optional<FunctionRange> find(uint64_t address) const;
  // The function whose description comes just before that of the one at `start`.
  [[nodiscard]] std::optional<FunctionRange> described_before(uint64_t start) const;

 private:
  // As in .eh_frame_hdr: both are relative to `base_`.
  struct Entry {
    int32_t start;
    int32_t description;
  };

  [[nodiscard]] const Entry* last_entry_up_to(uint64_t address) const;
  bool use_search_table();
  void index_descriptions();

  const ElfFile& file_;
  uint64_t base_ = 0;
  std::span<const Entry> entries_;
  std::vector<Entry> indexed_;
};

}  // namespace sprof::symbolizer
