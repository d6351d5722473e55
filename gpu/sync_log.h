#pragma once

#include <array>
#include <atomic>

#include "base/clock.h"
#include "gpu/outbox.h"

namespace sprof::gpu {

// When the job's waits for a GPU ended, which tells the idle time that follows from other. It takes
// no lock. A full log loses its oldest entries.
class SyncLog {
 public:
  // On any thread.
  void note() noexcept {
    times_ns_[noted_.fetch_add(1, std::memory_order_relaxed) % kSize].store(monotonic_ns());
  }

  // On ours.
  void send_all() noexcept {
    std::array<uint64_t, 512> batch;
    const uint64_t noted = noted_.load();
    if (noted - sent_ > kSize) sent_ = noted - kSize;
    while (sent_ != noted) {
      size_t count = 0;
      for (; sent_ != noted && count < batch.size(); ++sent_) {
        if (const uint64_t ns = times_ns_[sent_ % kSize].exchange(0)) batch[count++] = ns;
      }
      send(SyncsMessage{}, std::as_bytes(std::span(batch).first(count)));
    }
  }

 private:
  static constexpr size_t kSize = 16384;

  std::array<std::atomic<uint64_t>, kSize> times_ns_{};
  std::atomic<uint64_t> noted_ = 0;
  uint64_t sent_ = 0;
};

}  // namespace sprof::gpu
