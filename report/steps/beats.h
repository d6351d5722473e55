#pragma once

#include "report/steps/marks.h"

namespace sprof::report {

// Of the marks of one kind, those that come once in each turn of the job's loop: for a GAN, one of
// its two optimizers' steps. They are indexes, in order.
[[nodiscard]] std::vector<uint32_t> find_beats(const ProcessMarks& process,
                                               recording::MarkKind kind);

}  // namespace sprof::report
