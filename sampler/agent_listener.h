#pragma once

#include <poll.h>

#include <cstdint>
#include <vector>

#include "base/mapped_range.h"
#include "base/unique_fd.h"

namespace sprof::sampler {

// The memory that an agent has handed over.
struct AgentArrival {
  int pid = 0;
  MappedRange shared;
};

// The socket at which the agents of a job introduce themselves.
class AgentListener {
 public:
  // Throws Error if there can be no socket.
  AgentListener();

  [[nodiscard]] uint64_t socket_id() const { return socket_id_; }
  [[nodiscard]] uint64_t secret() const { return secret_; }

  void add_poll_targets(std::vector<pollfd>& targets) const;
  // Those who have arrived, in order. Never waits.
  [[nodiscard]] std::vector<AgentArrival> take_arrivals();

 private:
  // False if the agent has connected but not yet spoken.
  bool receive(const UniqueFd& connection, std::vector<AgentArrival>& arrivals) const;

  uint64_t socket_id_;
  uint64_t secret_;
  UniqueFd socket_;
  std::vector<UniqueFd> silent_;
};

}  // namespace sprof::sampler
