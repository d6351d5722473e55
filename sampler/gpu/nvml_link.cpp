#include "sampler/gpu/nvml_link.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace sprof::sampler {
namespace {

constexpr const char* kCheckDriver =
    "check that nvidia-smi works here, or set SPROF_NVML=off to do without";

// Returns an errno, or zero. The reader holds none of our streams open, and hears no signal that
// is meant for the job.
int spawn(const std::string& program, int socket, int& pid) {
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
  ::posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  ::posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  sigset_t all;
  ::sigfillset(&all);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigmask(&attributes, &all);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  std::string name = nvml::kReaderFileName;
  char* const arguments[] = {name.data(), nullptr};
  const int error = ::posix_spawn(&pid, program.c_str(), &files, &attributes, arguments, environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  return error;
}

NvmlTrouble explain(const nvml::Reply& reply) {
  const std::string_view cause = c_string(bytes_of(reply.cause));
  switch (reply.failure) {
    case nvml::Failure::kNoLibrary:
      return {fmt::format("NVML cannot be loaded ({})", cause),
              "install the driver's libnvidia-ml.so.1, or name it in SPROF_NVML; in a container, "
              "add utility to NVIDIA_DRIVER_CAPABILITIES",
              cause.starts_with(nvml::kLibraryName)};
    case nvml::Failure::kNoStart:
      return {fmt::format("NVML did not start ({})", cause), kCheckDriver};
    case nvml::Failure::kNoDevice:
      return {fmt::format("NVML cannot open a GPU that CUDA uses ({})", cause),
              "check that nvidia-smi -L lists it, or set SPROF_NVML=off to do without"};
    default:
      return {fmt::format("NVML cannot read a GPU ({})", cause), kCheckDriver};
  }
}

}  // namespace

std::string uuid_text(const std::array<uint8_t, 16>& uuid) {
  std::string text = to_hex(bytes_of(uuid));
  for (const size_t at : {20, 16, 12, 8}) text.insert(at, "-");
  return "GPU-" + text;
}

bool nvml_is_turned_off() { return environment_variable(nvml::kLibraryVariable) == "off"; }

NvmlLink::NvmlLink(uint64_t patience_ns) : patience_ns_(patience_ns), checked_ns_(monotonic_ns()) {
  const std::string program = installed_path(nvml::kReaderFileName);
  if (::access(program.c_str(), F_OK) != 0) {
    note({"this sprof was built without NVML's header",
          "install sprof with pip, or build it with scripts/demo; both fetch it", true});
    return;
  }
  int ends[2] = {-1, -1};
  int error = ::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0 ? errno : 0;
  UniqueFd ours(ends[0]);
  const UniqueFd theirs(ends[1]);
  if (error == 0) error = spawn(program, theirs.get(), pid_);
  if (error == 0) {
    socket_ = std::move(ours);
    return;
  }
  pid_ = -1;
  note({fmt::format("{} cannot be run ({})", program, errno_text(error)),
        "check its permissions, `ulimit -u` and `ulimit -n`"});
}

NvmlLink::~NvmlLink() {
  // As a container's first process, we may have reaped it with the orphans.
  if (pid_ <= 0 || ::waitpid(pid_, nullptr, WNOHANG) != 0) return;
  ::kill(pid_, SIGKILL);
  // The driver may hold it for good.
  constexpr timespec kNap = to_timespec(kNsPerMs);
  for (int naps = 0; naps < 10 && ::waitpid(pid_, nullptr, WNOHANG) == 0; ++naps)
    ::nanosleep(&kNap, nullptr);
}

void NvmlLink::watch(uint32_t device, const std::string& uuid) {
  nvml::Request request{device};
  uuid.copy(request.uuid.data(), request.uuid.size() - 1);
  if (socket_) ::send(socket_.get(), &request, sizeof(request), MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::optional<nvml::Reply> NvmlLink::take() {
  while (socket_) {
    nvml::Reply reply;
    const ssize_t size = ::recv(socket_.get(), &reply, sizeof(reply), MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) break;
    // It ended with a request unread. Its last words are still to come.
    if (size < 0 && errno == ECONNRESET) continue;
    silent_ns_ = 0;
    if (size != sizeof(reply)) {
      note({"the process that reads NVML crashed or was killed", kCheckDriver});
      socket_ = {};
    } else if (reply.failure == nvml::Failure::kNone) {
      return reply;
    } else {
      note(explain(reply));
    }
  }
  return std::nullopt;
}

void NvmlLink::check_for_silence() {
  // While we were stopped, so was the reader.
  const uint64_t now_ns = monotonic_ns();
  silent_ns_ += std::min(now_ns - std::exchange(checked_ns_, now_ns), kNsPerSecond);
  if (silent_ns_ < patience_ns_) return;
  note({fmt::format("NVML gave no answer for {} s", patience_ns_ / kNsPerSecond), kCheckDriver});
}

void NvmlLink::note(NvmlTrouble trouble) {
  if (!trouble_) trouble_ = std::move(trouble);
}

}  // namespace sprof::sampler
