#pragma once

namespace sprof::agent {

// Starts profiling this process if a recorder asks for it. Only the first call does anything.
// It runs when the agent is loaded, or earlier if another library's constructor starts a thread.
void start_agent() noexcept;

}  // namespace sprof::agent
