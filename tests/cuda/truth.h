#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>

namespace standin {

struct WorkTotals {
  uint64_t calls = 0;
  uint64_t ns = 0;
  // The part whose records reached the client with valid times.
  uint64_t delivered_calls = 0;
  uint64_t delivered_ns = 0;
};

// The length of a union of intervals, in memory that follows only those not yet over.
class BusyTime {
 public:
  // No later interval may start before `now`.
  void add(uint64_t start, uint64_t end, uint64_t now);
  [[nodiscard]] uint64_t ns() const { return ns_; }

 private:
  std::map<uint64_t, uint64_t> end_by_start_;
  uint64_t ns_ = 0;
};

struct DeviceTruth {
  std::string uuid;
  BusyTime busy;
  std::map<std::string, WorkTotals> kernels;
  std::map<std::string, WorkTotals> transfers;
  // Handed to the client, by function, offset and reason.
  std::map<std::tuple<std::string, uint64_t, std::string>, uint64_t> samples;
};

struct Truth {
  std::map<int, DeviceTruth> devices;
  std::map<std::string, uint64_t> counts;
  std::set<std::string> violations;

  [[nodiscard]] std::string json() const;
};

}  // namespace standin
