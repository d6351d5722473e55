#include "symbolizer/live_code.h"

#include <algorithm>
#include <atomic>

namespace sprof::symbolizer {
namespace {

constexpr size_t kMaxPagesInAll = 1536;
constexpr size_t kPagesAlwaysAllowed = 16;
constexpr size_t kMaxRulesPerPage = 40;

std::atomic<size_t> g_pages = 0;  // Of all processes.

}  // namespace

LiveCode::~LiveCode() { g_pages -= pages_.size(); }

void LiveCode::look_afresh() {
  ++look_;
  if (g_pages > kMaxPagesInAll && pages_.size() > kPagesAlwaysAllowed) forget();
  if (follower_.size() > kMaxRulesPerPage * (pages_.size() + kPagesAlwaysAllowed)) follower_ = {};
}

UnwindRule LiveCode::rule_at(RuntimeAddress pc, bool after_call) {
  const CodeReader code = [this](uint64_t address) { return code_at(address); };
  code_at(pc.value);
  // A search, too, may come upon a page that has changed. Each is found out only once a look.
  for (;;) {
    if (std::exchange(has_changed_, false)) follower_ = {};
    const UnwindRule rule = follower_.rule_at(pc.value, after_call, code);
    if (!has_changed_) return rule;
  }
}

Call::Kind LiveCode::call_before(RuntimeAddress return_address) {
  for (size_t length = kLongestCall; length != 0; --length) {
    // The call may be the first instruction of a mapping.
    const Bytes code = slice(code_at(return_address.value - length), 0, length);
    if (code.size() == length) return call_ending_at(code, return_address.value).kind;
  }
  return Call::Kind::kNone;
}

uint64_t LiveCode::word(RuntimeAddress address) const {
  uint64_t value = 0;
  return read_(address, std::as_writable_bytes(std::span(&value, 1))) == sizeof(value) ? value : 0;
}

Bytes LiveCode::code_at(uint64_t address) {
  auto page = pages_.find(address / kPageSize);
  if (page == pages_.end() || page->second.look != look_) {
    std::array<std::byte, kPageSize + kLongestInstruction> buffer;
    const Bytes now(buffer.data(), read_(RuntimeAddress(address - address % kPageSize), buffer));
    if (page == pages_.end()) {
      if (pages_.size() >= 2 * kMaxPagesInAll) return {};
      page = pages_.try_emplace(address / kPageSize, Page{{now.begin(), now.end()}}).first;
      ++g_pages;
    } else if (!now.empty() && as_text(now) != as_text(page->second.bytes)) {
      has_changed_ = true;
      page.value().bytes.assign(now.begin(), now.end());
    }
    page.value().look = look_;
  }
  return slice(page->second.bytes, address % kPageSize);
}

void LiveCode::forget() {
  g_pages -= pages_.size();
  pages_ = {};
  follower_ = {};
}

}  // namespace sprof::symbolizer
