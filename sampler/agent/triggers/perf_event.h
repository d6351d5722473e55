#pragma once

#include <linux/perf_event.h>

#include <csignal>
#include <optional>
#include <span>

#include "base/registers.h"

namespace sprof::agent {

// A perf event on the calling thread. A mapping keeps it alive, so it holds no descriptor, and
// neither fork nor exec passes it on. Async-signal-safe.
class PerfEvent {
 public:
  // Returns zero or an errno. Each overflow signals `signalled_tid`, unless that is zero. Given a
  // `place`, it maps itself over that range, replacing any event there, and never gives it up.
  [[nodiscard]] int open(const perf_event_attr& attributes, size_t buffer_pages, long signalled_tid,
                         std::byte* place = nullptr) noexcept;
  void close() noexcept;
  [[nodiscard]] bool is_open() const noexcept { return !mapping_.empty(); }

  // For an event whose samples hold one value: that of the last overflow.
  [[nodiscard]] uint64_t newest_value() const noexcept;

  // For system_chain_attributes: copies the newest chain that entered Linux like `registers`,
  // leaf first. Returns its length.
  size_t find_system_chain(const Registers& registers, std::span<uint64_t> out) const noexcept;

  [[nodiscard]] static bool raised(const siginfo_t& signal) noexcept;

 private:
  [[nodiscard]] uint64_t newest_position() const noexcept;
  [[nodiscard]] uint64_t word_at(uint64_t position) const noexcept;

  std::span<std::byte> mapping_;
  bool keeps_place_ = false;
};

// Replaces what is there, or fills the hole that fork leaves of an event.
void reserve_place(std::span<std::byte> place) noexcept;

}  // namespace sprof::agent
