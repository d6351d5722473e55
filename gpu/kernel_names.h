#pragma once

#include "sampler/protocol/gpu_messages.h"

namespace sprof::gpu {

// Gives kernels and kinds of transfer small ids, and tells the recorder each name once. One thread
// only.
class KernelNames {
 public:
  // `name` stays where it is until a CUDA module is unloaded.
  [[nodiscard]] uint32_t id_of(const char* name, bool is_transfer) noexcept;
  void forget_addresses() noexcept { by_address_ = {}; }
  // For a new recorder.
  void forget_all() noexcept {
    if (count_ == 0) return;
    forget_addresses();
    hashes_.fill(0);
    count_ = 0;
  }

 private:
  struct Cached {
    const char* name = nullptr;
    uint32_t id = 0;
  };

  uint32_t look_up(const char* name, bool is_transfer) noexcept;

  std::array<Cached, 4096> by_address_{};
  std::array<uint64_t, kMaxNames> hashes_{};  // A name's id is its place here.
  uint32_t count_ = 0;
};

}  // namespace sprof::gpu
