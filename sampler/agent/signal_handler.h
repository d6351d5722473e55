// Shares the sampling signal with the job. Our handler stays installed; the job's disposition is
// remembered, reported back to it, and applied to every signal that is not a sample.
#pragma once

namespace sprof::agent {

[[nodiscard]] bool install_signal_handler() noexcept;

// Looks up the wrapped functions, which is not safe later in a signal handler.
void prepare_signal_handler() noexcept;

}  // namespace sprof::agent
