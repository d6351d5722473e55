#include "sampler/agent/torch/label_names.h"

#include "base/hash.h"
#include "sampler/agent/core/regions.h"

namespace sprof::agent {
namespace {

// Each is a hash above a region's name, in one word so that it is read whole.
constinit std::array<std::atomic<uint64_t>, RegionBoard::kMaxNames / 2> g_names{};

long find_or_name(const PythonText& text) {
  constexpr uint32_t kMaxProbes = 16;
  constexpr uint64_t kNameMask = RegionBoard::kMaxNames - 1;
  const uint64_t hash = (hash_bytes(text.bytes) | 1ULL << 63) & ~kNameMask;
  for (uint32_t probe = 0; probe < kMaxProbes; ++probe) {
    std::atomic<uint64_t>& slot = g_names[((hash >> 32) + probe) % g_names.size()];
    const uint64_t known = slot.load(std::memory_order_relaxed);
    if ((known & ~kNameMask) == hash) return static_cast<long>(known & kNameMask);
    if (known != 0) continue;
    RegionBoard::Name room;
    const long name = name_region(text.size() != 0 ? text.encode(room) : "[unnamed]");
    // Of two threads that race here, one merely names its label again next time.
    slot.store(hash | static_cast<uint64_t>(name), std::memory_order_relaxed);
    return name;
  }
  return 0;
}

}  // namespace

LabelName name_label(const PythonText& text) noexcept {
  uint64_t subject = 1;
  for (size_t index = 0; index < std::min(text.size(), sizeof(RegionBoard::Name)); ++index) {
    if (const uint32_t point = text[index]; point - '0' > 9) subject = subject * 131 + point;
  }
  return {find_or_name(text), subject};
}

}  // namespace sprof::agent
