#undef _FORTIFY_SOURCE  // It would define some of these functions.
#include "sampler/agent/interpose/transfer_calls.h"

#include <sys/socket.h>
#include <sys/uio.h>

#include "sampler/agent/interpose/unseen_signal.h"

namespace sprof::agent {
namespace {

constinit NextFunction<ssize_t(int, const void*, size_t)> g_write("write");
constinit NextFunction<ssize_t(int, const iovec*, int)> g_writev("writev");
constinit NextFunction<ssize_t(int, const void*, size_t, int)> g_send("send");
constinit NextFunction<ssize_t(int, const void*, size_t, int, const sockaddr*, socklen_t)> g_sendto(
    "sendto");
constinit NextFunction<ssize_t(int, const msghdr*, int)> g_sendmsg("sendmsg");
constinit NextFunction<ssize_t(int, void*, size_t, int)> g_recv("recv");
constinit NextFunction<ssize_t(int, void*, size_t, int, sockaddr*, socklen_t*)> g_recvfrom(
    "recvfrom");

struct Outcome {
  ssize_t result;
  bool may_be_cut;
};

// A call on a socket with a time-out is not restarted by Linux.
template <typename Call>
Outcome attempt(Call call) {
  for (;;) {
    const CallWatch watch;
    const ssize_t result = call();
    const bool is_unseen = watch.saw_only_unseen_signal();
    if (result != -1 || errno != EINTR || !is_unseen) return {result, result > 0 && is_unseen};
  }
}

// `move` takes a buffer and its size. Returns the total, with what `first` has moved.
template <typename Move>
ssize_t finish(Outcome first, std::span<const iovec> buffers, Move move) {
  ssize_t total = first.result;
  auto skipped = static_cast<size_t>(total);
  for (const iovec& buffer : buffers) {
    size_t done = std::min(skipped, buffer.iov_len);
    skipped -= done;
    while (done < buffer.iov_len) {
      const Outcome part = attempt(
          [&] { return move(static_cast<char*>(buffer.iov_base) + done, buffer.iov_len - done); });
      if (part.result <= 0) return total;
      total += part.result;
      done += static_cast<size_t>(part.result);
      if (done < buffer.iov_len && !part.may_be_cut) return total;
    }
  }
  return total;
}

ssize_t finish_writing(int fd, Outcome first, std::span<const iovec> buffers) {
  return finish(first, buffers,
                [&](const void* data, size_t size) { return g_write.get()(fd, data, size); });
}

// Once it has sent something, a call raises no SIGPIPE and makes no connection.
ssize_t finish_sending(int fd, int flags, Outcome first, std::span<const iovec> buffers) {
  return finish(first, buffers, [&](const void* data, size_t size) {
    return g_send.get()(fd, data, size, (flags | MSG_NOSIGNAL) & ~MSG_FASTOPEN);
  });
}

ssize_t finish_receiving(int fd, int flags, Outcome first, iovec buffer) {
  if (!first.may_be_cut || (flags & (MSG_WAITALL | MSG_PEEK | MSG_OOB)) != MSG_WAITALL) {
    return first.result;
  }
  int type = 0;
  socklen_t type_size = sizeof(type);
  system_call(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, &type, &type_size);
  if (type != SOCK_STREAM) return first.result;
  return finish(first, {&buffer, 1},
                [&](void* data, size_t size) { return g_recv.get()(fd, data, size, flags); });
}

}  // namespace

void prepare_transfer_calls() noexcept {
  look_up(g_write, g_writev, g_send, g_sendto, g_sendmsg, g_recv, g_recvfrom);
}

SPROF_EXPORT ssize_t write(int fd, const void* data, size_t size) {
  const Outcome first = attempt([&] { return g_write.get()(fd, data, size); });
  const iovec buffer{const_cast<void*>(data), size};
  return first.may_be_cut ? finish_writing(fd, first, {&buffer, 1}) : first.result;
}

SPROF_EXPORT ssize_t writev(int fd, const iovec* buffers, int count) {
  const Outcome first = attempt([&] { return g_writev.get()(fd, buffers, count); });
  if (!first.may_be_cut) return first.result;
  return finish_writing(fd, first, {buffers, static_cast<size_t>(count)});
}

SPROF_EXPORT ssize_t send(int fd, const void* data, size_t size, int flags) {
  const Outcome first = attempt([&] { return g_send.get()(fd, data, size, flags); });
  const iovec buffer{const_cast<void*>(data), size};
  return first.may_be_cut ? finish_sending(fd, flags, first, {&buffer, 1}) : first.result;
}

SPROF_EXPORT ssize_t sendto(int fd, const void* data, size_t size, int flags, const sockaddr* to,
                            socklen_t to_size) {
  const Outcome first = attempt([&] { return g_sendto.get()(fd, data, size, flags, to, to_size); });
  const iovec buffer{const_cast<void*>(data), size};
  return first.may_be_cut ? finish_sending(fd, flags, first, {&buffer, 1}) : first.result;
}

SPROF_EXPORT ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  const Outcome first = attempt([&] { return g_sendmsg.get()(fd, message, flags); });
  if (!first.may_be_cut) return first.result;
  return finish_sending(fd, flags, first, {message->msg_iov, message->msg_iovlen});
}

SPROF_EXPORT ssize_t recv(int fd, void* data, size_t size, int flags) {
  const Outcome first = attempt([&] { return g_recv.get()(fd, data, size, flags); });
  return finish_receiving(fd, flags, first, {data, size});
}

SPROF_EXPORT ssize_t recvfrom(int fd, void* data, size_t size, int flags, sockaddr* from,
                              socklen_t* from_size) {
  const Outcome first =
      attempt([&] { return g_recvfrom.get()(fd, data, size, flags, from, from_size); });
  return finish_receiving(fd, flags, first, {data, size});
}

}  // namespace sprof::agent
