// How sprof and the agent in the job's first process mark the signals that they send each other.
#pragma once

#include <csignal>
#include <cstdint>

#include "base/clock.h"

namespace sprof::agent {

// Each mark is the signal's si_errno, which nothing else sets.

// sprof has passed this signal on. Its si_pid is the first sender's.
constexpr int kRelayedMark = 0x73707273;
// The job has got a signal that did not come through sprof. The value is a Receipt.
constexpr int kReceiptMark = 0x73707274;
constexpr int kReceiptSignal = 64;

struct Receipt {
  int32_t signal;
  int32_t sender;

  bool operator==(const Receipt&) const = default;
};

// Within this time, one sender's signal to sprof and the same to the job are one signal.
constexpr uint64_t kSameSignalNs = 300 * kNsPerMs;

}  // namespace sprof::agent
