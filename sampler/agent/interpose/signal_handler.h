// Shares the sampling signal with the job. Our handler stays installed; the job's disposition is
// remembered, reported back to it, and applied to every signal that is not a sample.
#pragma once

#include <csignal>

namespace sprof::agent {

[[nodiscard]] bool install_signal_handler() noexcept;

// Looks up the wrapped functions, which is not safe later in a signal handler.
void prepare_signal_handler() noexcept;

// sigaction, as the job sees it.
int change_job_action(int number, const struct sigaction* action,
                      struct sigaction* previous) noexcept;

// A new program inherits an ignored signal, but not our handler. While this lives, the signal is
// really ignored if the job thinks so.
class InheritedAction {
 public:
  InheritedAction() noexcept;
  InheritedAction(const InheritedAction&) = delete;
  InheritedAction& operator=(const InheritedAction&) = delete;
  ~InheritedAction();

 private:
  bool ignores_ = false;
};

}  // namespace sprof::agent
