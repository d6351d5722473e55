#pragma once

#include "sampler/cpython/layout.h"

namespace sprof::python {

// For a layout that has come through memory that the job can write: whether the walk stays inside
// its buffers with it. That holds for every layout from layout_for().
[[nodiscard]] inline bool is_within_bounds(const Layout& layout) {
  if (const std::optional<Layout> fixed = layout_for(layout.minor, {})) {
    return as_text(bytes_of(*fixed)) == as_text(bytes_of(layout));
  }
  return layout.frame_model == FrameModel::kEntryFrames && fields_fit_buffers(layout) &&
         (layout.object_type == 8 || layout.object_type == 24) &&
         layout.string_state == layout.object_size() + 16 && layout.string_kind_shift <= 8;
}

}  // namespace sprof::python
