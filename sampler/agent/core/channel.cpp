#include "sampler/agent/core/channel.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <utility>

#include "base/clock.h"
#include "sampler/agent/core/fork_gate.h"
#include "sampler/agent/core/regions.h"
#include "sampler/agent/core/system.h"
#include "sampler/protocol/socket_address.h"

namespace sprof::agent {
namespace {

constexpr size_t kReservedForDescriptions = 256 * kKiB;

long new_socket() {
  return system_call(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

long connect_to_recorder(const TransientFd& socket, const Config& config) {
  const SocketAddress address(config.socket_id);
  return system_call(SYS_connect, socket.get(), address.get(), address.size());
}

// Once the recorder has gone, any user can take its address, and stacks may hold secrets.
bool peer_is_trusted(const TransientFd& socket, const Config& config) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  return system_call(SYS_getsockopt, socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == config.recorder_uid || peer.uid == system_call(SYS_geteuid));
}

bool send_descriptor(const TransientFd& socket, uint64_t secret, int fd) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> ancillary{};
  iovec body{&secret, sizeof(secret)};
  const msghdr message{nullptr, 0, &body, 1, ancillary.data(), ancillary.size(), 0};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), &fd, sizeof(fd));
  return system_call(SYS_sendmsg, socket.get(), &message, MSG_NOSIGNAL) == sizeof(secret);
}

// Growing a memfd past `ulimit -f` would raise SIGXFSZ.
bool file_size_limit_allows_ring() {
  rlimit limit{};
  return system_call(SYS_getrlimit, RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= kSharedSize;
}

}  // namespace

constinit Channel g_channel;

bool Channel::open(const Config& config) noexcept {
  config_ = config;
  const TransientFd socket(new_socket());
  if (!file_size_limit_allows_ring() || connect_to_recorder(socket, config) != 0 ||
      !peer_is_trusted(socket, config)) {
    return false;
  }
  // Sealed, so that neither side can make the other fault by shrinking it.
  const TransientFd file(system_call(SYS_memfd_create, SocketAddress(config.socket_id).name(),
                                     MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (system_call(SYS_ftruncate, file.get(), kSharedSize) != 0 ||
      system_call(SYS_fcntl, file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0) {
    return false;
  }
  std::byte* shared = map_memory(kSharedSize, PROT_READ | PROT_WRITE, MAP_SHARED, file.get());
  if (shared == nullptr) return false;
  if (!send_descriptor(socket, config.secret, static_cast<int>(file.get()))) {
    system_call(SYS_munmap, shared, kSharedSize);
    return false;
  }
  system_call(SYS_madvise, shared, kSharedSize, MADV_DONTDUMP);
  if (control_ != nullptr) {
    inherit_regions(control_->regions, reinterpret_cast<Control*>(shared)->regions);
    return system_call(SYS_mremap, shared, kSharedSize, kSharedSize, MREMAP_MAYMOVE | MREMAP_FIXED,
                       control_) > 0;
  }
  control_ = reinterpret_cast<Control*>(shared);
  ring_ = RingWriter(control_->cursors, {shared + kRingOffset, kRingSize});
  return true;
}

void Channel::abandon() noexcept {
  if (control_ != nullptr) system_call(SYS_munmap, control_, kSharedSize);
  control_ = nullptr;
}

void Channel::close() noexcept {
  control_->stop.store(1);
  system_call(SYS_madvise, address_of(control_) + kRingOffset, kRingSize, MADV_REMOVE);
}

bool Channel::reopen_in_child() noexcept {
  const bool was_active = active();
  Control* const parents = std::exchange(control_, nullptr);
  if (was_active && open(config_)) inherit_regions(parents->regions, control_->regions);
  if (parents != nullptr) system_call(SYS_munmap, parents, kSharedSize);
  return control_ != nullptr;
}

bool Channel::belongs_to_caller() const noexcept { return control_ != nullptr && is_own_process(); }

std::byte* Channel::reserve(MessageType type, size_t size) noexcept {
  return active() ? ring_.reserve(static_cast<uint32_t>(type), size) : nullptr;
}

bool Channel::send(MessageType type, std::initializer_list<Bytes> parts) noexcept {
  size_t size = 0;
  for (const Bytes part : parts) size += part.size();
  std::byte* const payload = reserve(type, size);
  if (payload == nullptr) return false;
  std::byte* next = payload;
  for (const Bytes part : parts) {
    if (!part.empty()) std::memcpy(next, part.data(), part.size());
    next += part.size();
  }
  RingWriter::commit(payload);
  return true;
}

bool Channel::has_room_for(size_t size) noexcept {
  if (ring_.used() + size + kReservedForDescriptions <= kRingSize) return true;
  stop_if_recorder_is_gone();
  return false;
}

// A recorder that was killed could not say stop.
void Channel::stop_if_recorder_is_gone() noexcept {
  const uint64_t now = monotonic_ns();
  if (now < next_liveness_check_ns_.load(std::memory_order_relaxed)) return;
  next_liveness_check_ns_.store(now + 5 * kNsPerSecond, std::memory_order_relaxed);
  if (!g_fork_gate.try_enter()) return;
  if (connect_to_recorder(TransientFd(new_socket()), config_) == -ECONNREFUSED) {
    control_->stop.store(1);
  }
  g_fork_gate.leave();
}

}  // namespace sprof::agent
