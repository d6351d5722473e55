#pragma once

#include <poll.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/mapped_range.h"
#include "base/unique_fd.h"

namespace sprof::sampler {

// The memory that an agent has handed over.
struct AgentArrival {
  int pid = 0;
  MappedRange shared;
};

// What /proc/PID/maps calls the memory of our own agents, as opposed to an inner sprof's.
[[nodiscard]] std::string shared_memory_path();

// The socket at which the agents of a job introduce themselves.
class AgentListener {
 public:
  // Bounds the descriptors that a burst of processes, or a stranger, can make us hold.
  static constexpr size_t kMaxConnections = 128;

  // Throws Error if there can be no socket.
  AgentListener();

  [[nodiscard]] uint64_t socket_id() const { return socket_id_; }
  [[nodiscard]] uint64_t secret() const { return secret_; }

  void add_poll_targets(std::vector<pollfd>& targets) const;
  // Those who have arrived, in order. Never waits.
  [[nodiscard]] std::vector<AgentArrival> take_arrivals();

 private:
  void reserve_descriptors();
  // False if the agent has connected but not yet spoken.
  bool receive(const UniqueFd& connection, std::vector<AgentArrival>& arrivals) const;

  uint64_t socket_id_;
  uint64_t secret_;
  UniqueFd socket_;
  std::vector<UniqueFd> silent_;
  // Given up for a moment to let an agent in, however few descriptors are left.
  std::array<UniqueFd, 2> spares_;
};

}  // namespace sprof::sampler
