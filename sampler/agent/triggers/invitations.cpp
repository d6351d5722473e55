#include "sampler/agent/triggers/invitations.h"

#include <dirent.h>

#include <array>
#include <charconv>

#include "sampler/agent/core/system.h"
#include "sampler/agent/triggers/cpu_timer.h"

namespace sprof::agent {
namespace {

constinit std::array<CpuTimer, 4096> g_timers{};
constinit size_t g_count = 0;

}  // namespace

void invite_other_threads() noexcept {
  DIR* const threads = ::opendir("/proc/self/task");
  if (threads == nullptr) return;
  const long own_tid = system_call(SYS_gettid);
  while (const dirent* entry = ::readdir(threads)) {
    long tid = 0;
    std::from_chars(std::begin(entry->d_name), std::end(entry->d_name), tid);
    if (tid == 0 || tid == own_tid || g_count == g_timers.size()) continue;
    if (g_timers[g_count].invite(tid)) ++g_count;
  }
  ::closedir(threads);
}

void withdraw_invitations() noexcept {
  while (g_count != 0) g_timers[--g_count].destroy();
}

void forget_invitations() noexcept { g_count = 0; }

}  // namespace sprof::agent
