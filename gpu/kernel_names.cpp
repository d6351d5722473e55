#include "gpu/kernel_names.h"

#include "gpu/outbox.h"

namespace sprof::gpu {
namespace {

constexpr uint32_t kMostNames = kMaxNames / 4 * 3;
constexpr const char* kOtherKernels = "[other kernels]";

}  // namespace

uint32_t KernelNames::id_of(const char* name, bool is_transfer) noexcept {
  if (name == nullptr) name = "[unnamed kernel]";
  Cached& cached = by_address_[address_of(name) * 0x9e3779b97f4a7c15ULL >> 52];
  if (cached.name != name) cached = {name, look_up(name, is_transfer)};
  return cached.id;
}

uint32_t KernelNames::look_up(const char* name, bool is_transfer) noexcept {
  const std::string_view text(name, ::strnlen(name, kLongestName));
  const uint64_t hash = hash_of_name(text);
  auto id = static_cast<uint32_t>(hash >> 32) % kMaxNames;
  for (; hashes_[id] != 0; id = (id + 1) % kMaxNames) {
    if (hashes_[id] == hash) return id;
  }
  if (count_ >= kMostNames && !is_transfer && name != kOtherKernels) {
    return look_up(kOtherKernels, false);
  }
  ++count_;
  hashes_[id] = hash;
  send(NameMessage{id, is_transfer ? 1U : 0U}, text_bytes(text));
  return id;
}

}  // namespace sprof::gpu
