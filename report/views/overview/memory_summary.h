#pragma once

#include "report/analysis/memory/uses.h"
#include "report/filters/selection.h"
#include "report/views/table.h"

namespace sprof::report {

// The chosen moment on the host, or the peak of one GPU.
struct MemorySummary {
  MemoryMoment moment;  // Not empty.
  const MemoryTrack* gpu = nullptr;
  uint64_t most_tensor_bytes = 0;  // Of any one process, at any time.
  std::optional<uint64_t> step{};
  std::optional<Phase> phase{};
  std::optional<uint64_t> limit_bytes{};
  std::optional<uint64_t> room_bytes{};
  // Each with its name. For a GPU they go on with what lies beyond its tensors.
  ByBytes<std::string> uses{};
  std::vector<std::pair<Entry, MemoryUse>> entries{};
  std::string text{};  // The same in a sentence, without the uses.
  std::string uses_text{};
};

// The host's first, and then the fullest GPU's. `is_peak` says that the chosen moment is the peak.
[[nodiscard]] std::vector<MemorySummary> summarize_memory(const Profile& profile,
                                                          const StackFacts& facts, bool is_peak);

// Of what the selection's filters let through.
[[nodiscard]] Table tabulate_uses(const MemorySummary& summary, const Selection& selection);

}  // namespace sprof::report
