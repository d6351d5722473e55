// Reads NVML for the recorder, over the socket that is its standard input. It is a program of its
// own because NVML can take seconds, hang in the driver or crash.
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "base/clock.h"
#include "base/environment.h"
#include "sampler/gpu/nvml/reader/device.h"

namespace sprof::sampler::nvml {
namespace {

// Slightly uneven, so that readings do not fall into step with a job whose steps take a second.
constexpr uint64_t kIntervalNs = 987 * kNsPerMs;
// Two samples of the counters must be over 100 ms apart.
constexpr uint64_t kLeastPauseNs = 200 * kNsPerMs;

struct Watched {
  Device device;
  uint64_t due_ns = 0;
};

// NVML's handlers at exit are skipped: they are one more place to hang.
void send(const Reply& reply) {
  if (::send(STDIN_FILENO, &reply, sizeof(reply), MSG_NOSIGNAL) < 0) ::_exit(0);
}

void send_failure(Failure failure, const char* cause) {
  Reply reply{failure};
  std::snprintf(reply.cause.data(), reply.cause.size(), "%s", cause);
  send(reply);
}

void read_if_due(void* library, Watched& watched) {
  const uint64_t now_ns = monotonic_ns();
  if (now_ns < watched.due_ns) return;
  Reply reply;
  const nvmlReturn_t result = watched.device.read(reply);
  result == NVML_SUCCESS ? send(reply)
                         : send_failure(Failure::kNoAnswer, error_text(library, result));
  watched.due_ns = std::max(now_ns + kIntervalNs, monotonic_ns() + kLeastPauseNs);
}

void serve(void* library) {
  static std::array<Watched, kMaxDevices> devices;
  for (size_t count = 0;;) {
    uint64_t next_ns = monotonic_ns() + kIntervalNs;
    for (size_t i = 0; i < count; ++i) {
      read_if_due(library, devices[i]);
      next_ns = std::min(next_ns, devices[i].due_ns);
    }
    pollfd socket{STDIN_FILENO, POLLIN, 0};
    const timespec timeout = to_timespec(next_ns - std::min(next_ns, monotonic_ns()));
    if (::ppoll(&socket, 1, &timeout, nullptr) <= 0) continue;
    Request request;
    if (::recv(STDIN_FILENO, &request, sizeof(request), 0) != sizeof(request)) return;
    if (count == devices.size()) continue;
    const nvmlReturn_t result = devices[count].device.open(library, request);
    if (result == NVML_SUCCESS) {
      ++count;
    } else {
      send_failure(Failure::kNoDevice, error_text(library, result));
      devices[count] = {};
    }
  }
}

void run() {
  // Both end in a NUL.
  void* library = ::dlopen(environment_variable(kLibraryVariable, kLibraryName).data(), RTLD_LAZY);
  if (library == nullptr) return send_failure(Failure::kNoLibrary, ::dlerror());
  const nvmlReturn_t result = SPROF_NVML_CALL(library, nvmlInit_v2);
  if (result != NVML_SUCCESS) return send_failure(Failure::kNoStart, error_text(library, result));
  serve(library);
}

}  // namespace
}  // namespace sprof::sampler::nvml

int main() {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  // The recorder may have died before the first line.
  if (pollfd socket{STDIN_FILENO, 0, 0}; ::poll(&socket, 1, 0) == 0) sprof::sampler::nvml::run();
  ::_exit(0);
}
