#include "gpu/outbox.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>

#include "base/clock.h"

namespace sprof::gpu {
namespace {

constinit const agent::GpuLink* g_link = nullptr;
constinit std::atomic<pthread_t> g_patient_thread = 0;

}  // namespace

bool connect_to_agent() noexcept {
  g_link = static_cast<const agent::GpuLink*>(::dlsym(RTLD_DEFAULT, agent::kGpuLinkSymbol));
  return g_link != nullptr && g_link->state() != agent::LinkState::kStopped;
}

const agent::GpuLink& agent_link() noexcept { return *g_link; }

void let_this_thread_wait() noexcept { g_patient_thread.store(::pthread_self()); }

bool send_parts(Kind kind, Bytes message, Bytes rest, Bytes last) noexcept {
  constexpr uint64_t kZeros = 0;
  const Bytes padding = bytes_of(kZeros).first(-message.size() % sizeof(kZeros));
  while (!g_link->send({bytes_of(kind), message, padding, rest, last})) {
    if (g_link->state() == agent::LinkState::kStopped ||
        g_patient_thread.load() != ::pthread_self()) {
      return false;
    }
    const timespec pause = to_timespec(kNsPerMs);
    ::nanosleep(&pause, nullptr);
  }
  return true;
}

void report(Problem problem, uint64_t value, std::string_view detail) noexcept {
  send(ProblemMessage{problem, value}, text_bytes(detail));
}

}  // namespace sprof::gpu
