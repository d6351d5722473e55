#include "symbolizer/code_names.h"

#include "base/bytes.h"

namespace sprof::symbolizer {
namespace {

constexpr size_t kMaxNameBytes = 8 * kMiB;
constexpr size_t kMaxEntries = 100'000;

}  // namespace

void CodeNames::add(Entry entry) {
  const RuntimeAddress start = entry.start;
  const RuntimeAddress end = start + entry.size;
  if (end <= start || entry.name.empty()) return;
  if (name_bytes_ > kMaxNameBytes || entries_.size() > kMaxEntries) {
    entries_.clear();
    name_bytes_ = 0;
  }
  if (const Entry* before = find(start)) entries_.erase(RuntimeAddress{before->start});
  entries_.erase(entries_.lower_bound(start), entries_.lower_bound(end));
  name_bytes_ += entry.name.size();
  entries_[start] = std::move(entry);
}

const CodeNames::Entry* CodeNames::find(RuntimeAddress address) const {
  auto entry = entries_.upper_bound(address);
  if (entry == entries_.begin()) return nullptr;
  --entry;
  return address - entry->first < entry->second.size ? &entry->second : nullptr;
}

}  // namespace sprof::symbolizer
