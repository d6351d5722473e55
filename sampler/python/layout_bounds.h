#pragma once

#include <algorithm>

#include "sampler/python/layout.h"

namespace sprof::python {

// For a layout that has come through memory that the job can write: whether the walk stays inside
// its buffers with it. That holds for every layout from layout_for().
[[nodiscard]] inline bool is_within_bounds(const Layout& layout) {
  if (const std::optional<Layout> fixed = layout_for(layout.minor, {})) {
    return as_text(bytes_of(*fixed)) == as_text(bytes_of(layout));
  }
  const uint32_t last_frame_field =
      std::max({layout.frame_previous, layout.frame_code, layout.frame_position, layout.frame_entry,
                layout.frame_bytecode_index, layout.frame_locals});
  const uint32_t last_code_field =
      std::max({layout.code_file, layout.code_name, layout.code_line_table, layout.code_first_line,
                layout.code_version, layout.code_thread_bytecodes});
  return layout.frame_model == FrameModel::kEntryFrames &&
         last_frame_field <= Layout::kMaxFrameSize - 8 &&
         last_code_field <= Layout::kMaxCodeSize - 8 &&
         (layout.object_type == 8 || layout.object_type == 24) &&
         layout.string_state == layout.object_size() + 16 && layout.string_kind_shift <= 8;
}

}  // namespace sprof::python
