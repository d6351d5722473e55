// Event names, through libpfm4.
#pragma once

#include <string>
#include <vector>

#include "sampler/protocol/messages.h"

namespace sprof::sampler {

struct Event {
  std::string name;
  agent::EventCode code;
  // Counted in system mode, where no signal may be raised, so its stacks come from a perf buffer.
  bool in_system_mode = false;
  bool excludes_user = false;
};

struct EventListing {
  std::string name;
  std::string description;
  bool of_processor = false;  // Otherwise one of perf's generic events.
  std::vector<std::string> variants;
};

// Whether the name is one of perf's for what sprof samples anyway.
[[nodiscard]] bool names_cpu_time(const std::string& name);

// Throws Error for an unknown name.
[[nodiscard]] Event resolve_event(const std::string& name);

// Zero if this user can sample the event here, otherwise an errno.
[[nodiscard]] int try_sampling(const Event& event);
// Throws Error, saying why, if the event cannot be sampled.
void require_event(const Event& event);

// The events of the PMUs that libpfm4 recognises on this machine, whether usable or not.
[[nodiscard]] std::vector<EventListing> list_events();

// Why perf_event_open failed, in the user's terms.
[[nodiscard]] std::string explain_perf_error(int error);

}  // namespace sprof::sampler
