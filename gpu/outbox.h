// The way to the recorder, through the agent's ring.
#pragma once

#include "sampler/protocol/gpu_link.h"
#include "sampler/protocol/gpu_messages.h"

namespace sprof::gpu {

// False if this process is not being recorded.
[[nodiscard]] bool connect_to_agent() noexcept;
[[nodiscard]] const agent::GpuLink& agent_link() noexcept;

// From now on the calling thread, which is ours, waits for room. The job's threads never do.
void let_this_thread_wait() noexcept;

bool send_parts(Kind kind, Bytes message, Bytes rest, Bytes last) noexcept;

template <typename Message>
bool send(const Message& message, Bytes rest = {}, Bytes last = {}) noexcept {
  return send_parts(Message::kKind, bytes_of(message), rest, last);
}

void report(Problem problem, uint64_t value = 0, std::string_view detail = {}) noexcept;

}  // namespace sprof::gpu
