#pragma once

#include "sampler/agent/torch/own_frames.h"

namespace sprof::agent {

struct LabelName {
  long region = 0;       // As name_region() gave it.
  uint64_t subject = 0;  // The same for names that differ only in their digits.
};

// For the text of a record_function. Labels get at most half of the regions' names.
[[nodiscard]] LabelName name_label(const PythonText& text) noexcept;

}  // namespace sprof::agent
