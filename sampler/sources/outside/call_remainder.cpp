#include "sampler/sources/outside/call_remainder.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>
#include <vector>

#include "sampler/procfs/remote_descriptor.h"
#include "sampler/procfs/remote_memory.h"

namespace sprof::sampler {
namespace {

using Remainder = std::optional<CallRemainder>;
using Kind = RemoteDescriptor::Kind;
using Scratch = CallRemainder::Scratch;

// Older headers lack these.
constexpr long kIoUringEnterCall = 426;
constexpr uint64_t kIoUringWaits = 1;
// Linux moves no more than this in one call.
constexpr uint64_t kLargestTransfer = 0x7ffff000;
constexpr uint64_t kCurrentOffset = ~0ULL;

// A reader that asks for more than it will get is the usual case, and must not be made to wait.
// So each rule says how much its call waits for.
class Planner {
 public:
  Planner(int tid, const SystemCall& call, uint64_t done, uint64_t scratch_address)
      : tid_(tid), call_(call), rest_(call.arguments), done_(done), scratch_(scratch_address) {}

  Remainder plan() {
    switch (call_.number) {
      case SYS_write:
      case SYS_pwrite64:
        return is_short_of(rest_[2]) ? buffer(1, written_at_least()) : std::nullopt;
      case SYS_read:
      case SYS_pread64:
        return is_short_of(rest_[2]) ? buffer(1, read_at_least()) : std::nullopt;
      case SYS_writev:
      case SYS_pwritev:
      case SYS_pwritev2:
        return vector(read_ranges(rest_[1], rest_[2]), &Planner::written_at_least);
      case SYS_readv:
      case SYS_preadv:
      case SYS_preadv2:
        return vector(read_ranges(rest_[1], rest_[2]), &Planner::read_at_least);
      case SYS_sendto:
        rest_[4] = rest_[5] = 0;
        return is_short_of(rest_[2]) && keeps_sending(rest_[3]) ? buffer(1) : std::nullopt;
      case SYS_recvfrom:
        rest_[4] = rest_[5] = 0;
        if (!is_short_of(rest_[2]) || !keeps_receiving(rest_[3])) return std::nullopt;
        return buffer(1);
      case SYS_sendmsg:
      case SYS_recvmsg:
        return message();
      case SYS_sendmmsg:
      case SYS_recvmmsg:
        return messages();
      case SYS_sendfile:
        // Into a pipe, it moves what fits.
        if (!is_short_of(rest_[3]) || descriptor(0).kind() == Kind::kPipe) return std::nullopt;
        return descriptor(0).blocks() ? count(3) : std::nullopt;
      case SYS_copy_file_range:
        return count(4);
      case SYS_splice:
        // It moves what the pipe holds, and does not wait for more.
        rest_[5] |= SPLICE_F_NONBLOCK;
        if (!is_short_of(rest_[4]) || descriptor(2).kind() == Kind::kPipe) return std::nullopt;
        return descriptor(2).blocks() ? count(4) : std::nullopt;
      case SYS_getrandom:
        return buffer(0);
      case SYS_getdents64:
        return buffer(1);
      case SYS_io_getevents:
      case SYS_io_pgetevents:
        rest_[2] -= done_;
        rest_[3] += done_ * sizeof(io_event);
        return count(1);
      case kIoUringEnterCall:
        // It returns what it submitted, whether or not its wait was cut.
        if ((rest_[3] & kIoUringWaits) == 0 || rest_[2] == 0 || is_short_of(rest_[1])) break;
        rest_[1] = 0;
        return CallRemainder{rest_};
    }
    return std::nullopt;
  }

 private:
  using Limit = uint64_t (Planner::*)() const;

  [[nodiscard]] RemoteDescriptor descriptor(size_t argument) const {
    return {tid_, static_cast<int>(call_.arguments[argument])};
  }

  [[nodiscard]] bool is_short_of(uint64_t size) const {
    return done_ < std::min(size, kLargestTransfer);
  }

  [[nodiscard]] bool has_offset() const {
    constexpr std::array<long, 6> kCalls = {SYS_pread64, SYS_pwrite64, SYS_preadv,
                                            SYS_pwritev, SYS_preadv2,  SYS_pwritev2};
    return std::ranges::count(kCalls, call_.number) != 0 && call_.arguments[3] != kCurrentOffset;
  }

  // A terminal heeds a signal even if it does not block.
  [[nodiscard]] uint64_t written_at_least() const {
    const RemoteDescriptor file = descriptor(0);
    return file.kind() == Kind::kTerminal || file.blocks() ? kLargestTransfer : 0;
  }

  [[nodiscard]] uint64_t read_at_least() const {
    const RemoteDescriptor file = descriptor(0);
    if (file.kind() == Kind::kEndless) return kLargestTransfer;
    if (file.kind() == Kind::kTerminal) return file.least_terminal_read();
    if (file.kind() != Kind::kFile) return 0;
    const uint64_t offset = has_offset() ? call_.arguments[3] + done_ : file.offset();
    return offset < file.size() ? kLargestTransfer : 0;
  }

  // Once it has sent something, a call raises no SIGPIPE and makes no connection.
  [[nodiscard]] bool keeps_sending(uint64_t& flags) const {
    flags = (flags | MSG_NOSIGNAL) & ~uint64_t{MSG_FASTOPEN};
    return (flags & MSG_DONTWAIT) == 0 && descriptor(0).blocks();
  }

  [[nodiscard]] bool keeps_receiving(uint64_t flags) const {
    if ((flags & (MSG_WAITALL | MSG_DONTWAIT | MSG_PEEK | MSG_OOB | MSG_ERRQUEUE)) != MSG_WAITALL) {
      return false;
    }
    const RemoteDescriptor socket = descriptor(0);
    return socket.blocks() && socket.is_stream_socket();
  }

  Remainder count(size_t argument, uint64_t limit = kLargestTransfer) {
    const uint64_t wanted = std::min(rest_[argument], limit);
    if (done_ >= wanted) return std::nullopt;
    rest_[argument] = wanted - done_;
    return CallRemainder{rest_};
  }

  // Its size is the next argument.
  Remainder buffer(size_t argument, uint64_t limit = kLargestTransfer) {
    rest_[argument] += done_;
    if (has_offset()) rest_[3] += done_;
    return count(argument + 1, limit);
  }

  [[nodiscard]] std::vector<MemoryRange> read_ranges(uint64_t address, uint64_t length) const {
    std::vector<MemoryRange> ranges(std::min<uint64_t>(length, IOV_MAX));
    if (!RemoteMemory(tid_).read(address, ranges.data(), ranges.size() * sizeof(MemoryRange))) {
      ranges.clear();
    }
    return ranges;
  }

  // The job's array is left alone. One call finishes the buffer that was begun, and a second takes
  // those after it.
  struct Split {
    MemoryRange begun;
    uint64_t later_offset;  // In the array.
    uint64_t later_count;
  };

  [[nodiscard]] std::optional<Split> split(const std::vector<MemoryRange>& ranges) const {
    uint64_t skipped = done_;
    for (size_t i = 0; i < ranges.size(); skipped -= ranges[i++].size) {
      if (skipped >= ranges[i].size) continue;
      return Split{{ranges[i].address + skipped, ranges[i].size - skipped},
                   (i + 1) * sizeof(MemoryRange),
                   ranges.size() - i - 1};
    }
    return std::nullopt;
  }

  Remainder vector(const std::vector<MemoryRange>& ranges, Limit at_least) {
    std::optional<Split> parts = split(ranges);
    const uint64_t limit = parts ? (this->*at_least)() : 0;
    if (done_ >= limit) return std::nullopt;
    if (limit - done_ <= parts->begun.size) *parts = {{parts->begun.address, limit - done_}, 0, 0};
    if (has_offset()) rest_[3] += done_;
    CallRemainder remainder{rest_, rest_, parts->begun.size, {parts->begun}};
    remainder.first[1] = scratch_ + offsetof(Scratch, buffer);
    remainder.first[2] = 1;
    CallArguments& second = *remainder.second;
    second[1] += parts->later_offset;
    second[2] = parts->later_count;
    if (has_offset()) second[3] += parts->begun.size;
    if (parts->later_count == 0) remainder.second.reset();
    return remainder;
  }

  // The address and the ancillary data went with the first part.
  Remainder message() {
    const std::optional<msghdr> header = RemoteMemory(tid_).read<msghdr>(rest_[1]);
    if (!header) return std::nullopt;
    const uint64_t array = address_of(header->msg_iov);
    const std::optional<Split> parts = split(read_ranges(array, header->msg_iovlen));
    if (!parts || !is_short_of(kLargestTransfer)) return std::nullopt;
    // Linux has overwritten the room for ancillary data, so any that came later would be lost.
    const bool goes_on = call_.number == SYS_sendmsg
                             ? keeps_sending(rest_[2])
                             : header->msg_control == nullptr && keeps_receiving(rest_[2]);
    if (!goes_on) return std::nullopt;

    CallRemainder remainder{rest_, rest_, parts->begun.size, {parts->begun}};
    auto& [first, second] = remainder.scratch.messages;
    first.msg_iov = to_pointer<iovec>(scratch_ + offsetof(Scratch, buffer));
    first.msg_iovlen = 1;
    second.msg_iov = to_pointer<iovec>(array + parts->later_offset);
    second.msg_iovlen = parts->later_count;
    remainder.first[1] = scratch_ + offsetof(Scratch, messages);
    (*remainder.second)[1] = remainder.first[1] + sizeof(msghdr);
    if (parts->later_count == 0) remainder.second.reset();
    return remainder;
  }

  // On a stream, the last message may have been cut too, and the next must not follow it.
  Remainder messages() {
    if (!is_short_of(rest_[2]) || (rest_[3] & (MSG_DONTWAIT | MSG_WAITFORONE)) != 0) {
      return std::nullopt;
    }
    const RemoteDescriptor socket = descriptor(0);
    if (!socket.blocks() || socket.is_stream_socket()) return std::nullopt;
    rest_[1] += done_ * sizeof(mmsghdr);
    return count(2, call_.number == SYS_sendmmsg ? IOV_MAX : kLargestTransfer);
  }

  int tid_;
  SystemCall call_;
  CallArguments rest_;
  uint64_t done_;
  uint64_t scratch_;
};

}  // namespace

std::optional<CallRemainder> remainder_of(int tid, const SystemCall& call, uint64_t done,
                                          uint64_t scratch_address) {
  return Planner(tid, call, done, scratch_address).plan();
}

}  // namespace sprof::sampler
