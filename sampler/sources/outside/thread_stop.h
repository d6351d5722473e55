#pragma once

#include <csignal>
#include <optional>

#include "base/clock.h"
#include "base/registers.h"

namespace sprof::sampler {

// Holds one running thread of another process still, for as long as this object lives.
//
// The thread is traced only meanwhile, so its signals and children are never ours to pass on. If
// we die, Linux lets it go. A system call that the stop cuts short is made to go on.
class ThreadStop {
 public:
  // It ends this process, but is blocked from when a thread is told to stop until its call is safe.
  static constexpr int kQuitSignal = SIGPWR;
  static constexpr uint64_t kForever = ~0ULL;

  // A thread in a long system call, or without a CPU, may not stop within `patience_ns`.
  ThreadStop(int tid, uint64_t patience_ns);
  ThreadStop(const ThreadStop&) = delete;
  ThreadStop& operator=(const ThreadStop&) = delete;
  ~ThreadStop();

  // Nothing if the thread did not stop.
  [[nodiscard]] const std::optional<Registers>& registers() const { return registers_; }
  [[nodiscard]] bool in_system_call() const { return in_system_call_; }
  // The errno with which tracing was refused, or zero.
  [[nodiscard]] int error() const { return error_; }

  // Lets go of threads that stopped only after we gave up on them. Call it on SIGCHLD.
  static void release_latecomers();
  // Before we stop watching for that signal.
  static void wait_for_latecomers(uint64_t patience_ns = 5 * kNsPerSecond);
  [[nodiscard]] static bool has_latecomers();
  // Undoes whatever this process has inherited for kQuitSignal.
  static void accept_quit_signal();

 private:
  enum class Progress { kPending, kStopped, kGone };

  ThreadStop() = default;
  void interrupt(uint64_t patience_ns);
  Progress check();

  int tid_ = 0;
  int error_ = 0;
  int signal_ = 0;  // One that the thread was about to receive.
  bool stopped_ = false;
  bool in_system_call_ = false;
  std::optional<Registers> registers_;
};

}  // namespace sprof::sampler
