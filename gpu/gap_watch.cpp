#include "gpu/gap_watch.h"

#include <algorithm>

#include "gpu/outbox.h"
#include "gpu/settings.h"

namespace sprof::gpu {

void GapWatch::check(bool at_end) noexcept {
  // A plain flush holds back a buffer whose last kernel is still running, so it takes many.
  constexpr int32_t kManyLaunches = 20'000;
  constexpr uint32_t kManyFlushes = 15;
  const uint32_t last = last_launch_.load(std::memory_order_relaxed);
  const auto behind = last != 0 ? static_cast<int32_t>(last - newest_answered_) : 0;
  silent_flushes_ = behind > 0 ? silent_flushes_ + 1 : 0;
  const bool is_gap =
      is_far_behind() && (at_end || (behind > kManyLaunches && silent_flushes_ > kManyFlushes));
  if (!is_gap || has_reported_) return;
  has_reported_ = true;
  report(Problem::kRecordsStopped, g_settings.samples_pcs ? 1 : 0);
}

bool GapWatch::is_far_behind() const noexcept {
  // The last few may have failed, or been empty graphs.
  constexpr uint32_t kFewLaunches = 4;
  return count_recent_unanswered() > kFewLaunches;
}

uint32_t GapWatch::count_recent_unanswered() const noexcept {
  // Records may come with ids that are not their launches'.
  if (newest_start_ns_ + kNsPerMs >= last_launch_ns_.load()) return 0;
  return static_cast<uint32_t>(std::ranges::count_if(recent_launches_, [&](const auto& recent) {
    return recent.load() != 0 && static_cast<int32_t>(recent.load() - newest_answered_) > 0;
  }));
}

}  // namespace sprof::gpu
