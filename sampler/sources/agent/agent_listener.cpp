#include "sampler/sources/agent/agent_listener.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <random>

#include "base/error.h"
#include "sampler/procfs/proc_files.h"
#include "sampler/protocol/messages.h"
#include "sampler/protocol/socket_address.h"

namespace sprof::sampler {
namespace {

uint64_t random_word() {
  std::random_device source;
  return uint64_t{source()} << 32 | source();
}

uint64_t own_socket_id() {
  static const uint64_t id = random_word();
  return id;
}

// Each process that waits for us has a descriptor in flight. Linux counts those against the
// user's `ulimit -n`, and at that limit the job could pass none of its own.
int backlog() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::min<rlim_t>(limit.rlim_cur / 2, SOMAXCONN));
}

MappedRange map_shared(const UniqueFd& file) {
  struct stat status {};
  const int seals = ::fcntl(file.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || ::fstat(file.get(), &status) != 0 ||
      static_cast<size_t>(status.st_size) < agent::kSharedSize) {
    return {};
  }
  return MappedRange::map(file.get(), agent::kSharedSize, PROT_READ | PROT_WRITE, MAP_SHARED);
}

// What Linux has attached to a message.
struct Enclosures {
  std::vector<UniqueFd> files;
  int sender = 0;
};

Enclosures unpack(msghdr& message) {
  Enclosures found;
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr;
       part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_type == SCM_CREDENTIALS) found.sender = load<ucred>(CMSG_DATA(part)).pid;
    if (part->cmsg_type != SCM_RIGHTS) continue;
    for (size_t at = 0; CMSG_LEN(at) < part->cmsg_len; at += sizeof(int))
      found.files.emplace_back(load<int>(CMSG_DATA(part) + at));
  }
  return found;
}

// gVisor before June 2026 names the thread that sent a message, where Linux names its process.
int process_of(int sender) {
  const auto status = read_status(sender);
  return status ? status->pid : sender;
}

}  // namespace

std::string shared_memory_path() {
  return std::string("/memfd:") + agent::SocketAddress(own_socket_id()).name();
}

AgentListener::AgentListener()
    : socket_id_(own_socket_id()),
      secret_(random_word()),
      socket_(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  const agent::SocketAddress address(socket_id_);
  // Not SO_PEERCRED, which gVisor before November 2025 answers with the pid of whoever asks.
  const int on = 1;
  if (!socket_ || ::setsockopt(socket_.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)) != 0 ||
      ::bind(socket_.get(), address.get(), address.size()) != 0 ||
      ::listen(socket_.get(), backlog()) != 0) {
    throw Error("cannot open the local socket that the job reports to: {}. Allow Unix sockets.",
                errno_text(errno));
  }
  reserve_descriptors();
}

void AgentListener::reserve_descriptors() {
  for (UniqueFd& spare : spares_) spare = UniqueFd(::fcntl(socket_.get(), F_DUPFD_CLOEXEC, 0));
}

void AgentListener::add_poll_targets(std::vector<pollfd>& targets) const {
  targets.push_back({socket_.get(), POLLIN, 0});
  for (const UniqueFd& connection : silent_) targets.push_back({connection.get(), POLLIN, 0});
}

std::vector<AgentArrival> AgentListener::take_arrivals() {
  std::vector<AgentArrival> arrivals;
  spares_ = {};
  std::erase_if(silent_, [&](const UniqueFd& connection) { return receive(connection, arrivals); });
  for (size_t count = 0; count < kMaxConnections; ++count) {
    // An agent is lost if its connection takes the last descriptor, and leaves none for its memory.
    UniqueFd room(::fcntl(socket_.get(), F_DUPFD_CLOEXEC, 0));
    UniqueFd connection(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    room = {};
    if (!connection) break;
    if (receive(connection, arrivals)) continue;
    if (silent_.size() == kMaxConnections) silent_.erase(silent_.begin());
    silent_.push_back(std::move(connection));
  }
  reserve_descriptors();
  return arrivals;
}

bool AgentListener::receive(const UniqueFd& connection, std::vector<AgentArrival>& arrivals) const {
  uint64_t secret = 0;
  iovec body{&secret, sizeof(secret)};
  // Room for the sender and exactly one descriptor: Linux closes any more.
  constexpr size_t kSenderSize = CMSG_SPACE(sizeof(ucred));
  alignas(cmsghdr) std::array<char, kSenderSize + CMSG_SPACE(sizeof(int))> ancillary{};
  msghdr message{nullptr, 0, &body, 1, ancillary.data(), kSenderSize + CMSG_LEN(sizeof(int)), 0};
  const msghdr blank = message;
  ssize_t size = ::recvmsg(connection.get(), &message, MSG_CMSG_CLOEXEC);
  // Linux checks for a message and then for the end, and the agent may send both in between.
  if (size == 0) size = ::recvmsg(connection.get(), &(message = blank), MSG_CMSG_CLOEXEC);
  if (size < 0) return errno != EAGAIN;
  Enclosures enclosed = unpack(message);
  // That gVisor gives 0 for a sender that has gone. Its own word would not do: we read, and may
  // trace, the process that it names.
  if (secret != secret_ || enclosed.files.empty() || enclosed.sender == 0) return true;
  MappedRange shared = map_shared(enclosed.files.front());
  enclosed.files.clear();  // /proc may need the descriptor.
  if (shared) arrivals.push_back({process_of(enclosed.sender), std::move(shared)});
  return true;
}

}  // namespace sprof::sampler
