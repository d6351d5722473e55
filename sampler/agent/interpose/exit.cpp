#include "sampler/agent/interpose/exit.h"

#include <cstdlib>

#include "base/clock.h"
#include "sampler/agent/core/channel.h"
#include "sampler/agent/core/system.h"
#include "sampler/agent/core/thread_list.h"
#include "sampler/agent/triggers/thread_sampler.h"

namespace sprof::agent {
namespace {

constinit NextFunction<void(int)> g_next_exit("_exit");
constinit std::atomic<void (*)()> g_at_immediate_exit = nullptr;

// Those that still live vanish with the process, and may never have been looked at.
void send_other_threads_clocks() {
  for (const ListedThread& thread : listed_threads()) {
    const uint32_t tid = thread.tid;
    timespec time{};
    if (tid != 0 && &thread != own_listing() &&
        system_call(SYS_clock_gettime, thread_clock(tid, ThreadClock::kExact), &time) == 0) {
      g_channel.send(MessageType::kThreadClock, {bytes_of(ThreadClockMessage{to_ns(time), tid})});
    }
  }
}

void announce_exit() {
  if (!g_channel.active() || !g_channel.belongs_to_caller()) return;
  send_other_threads_clocks();
  const ExitMessage message{own_end_message(), read_clock_ns(CLOCK_PROCESS_CPUTIME_ID)};
  g_channel.send(MessageType::kExit, {bytes_of(message)});
}

}  // namespace

void prepare_exit() noexcept {
  look_up(g_next_exit);
  // Unlike atexit's, this handler is not tied to our library, and so runs after all destructors.
  ::on_exit([](int /*status*/, void* /*argument*/) { announce_exit(); }, nullptr);
}

void call_at_immediate_exit(void (*function)()) noexcept { g_at_immediate_exit.store(function); }

SPROF_EXPORT void _exit(int status) {
  if (const auto function = g_at_immediate_exit.load()) function();
  announce_exit();
  g_next_exit.get()(status);
  __builtin_unreachable();
}

SPROF_EXPORT void _Exit(int status) noexcept { _exit(status); }

}  // namespace sprof::agent
