#include "sampler/agent/triggers/perf_event.h"

#include <fcntl.h>

#include "sampler/agent/core/system.h"

namespace sprof::agent {
namespace {

long request_signals(const TransientFd& event, long tid) {
  const f_owner_ex owner{F_OWNER_TID, static_cast<pid_t>(tid)};
  long result = system_call(SYS_fcntl, event.get(), F_SETOWN_EX, &owner);
  if (result == 0) result = system_call(SYS_fcntl, event.get(), F_SETSIG, long{kSampleSignal});
  if (result == 0) result = system_call(SYS_fcntl, event.get(), F_SETFL, long{O_ASYNC});
  return result;
}

}  // namespace

int PerfEvent::open(const perf_event_attr& attributes, size_t buffer_pages, long signalled_tid,
                    std::byte* place) noexcept {
  const TransientFd event(
      system_call(SYS_perf_event_open, &attributes, 0L, -1L, -1L, PERF_FLAG_FD_CLOEXEC));
  if (!event) return static_cast<int>(-event.get());
  const size_t size = (1 + buffer_pages) * kPageSize;
  // Read-only, which lets Linux overwrite old records.
  const long address =
      system_call(SYS_mmap, place, size, PROT_READ, MAP_SHARED | (place != nullptr ? MAP_FIXED : 0),
                  event.get(), 0L);
  keeps_place_ = place != nullptr;
  if (address < 0) {
    if (keeps_place_) reserve_place({place, size});
    mapping_ = {};
    return ENOMEM;
  }
  mapping_ = {to_pointer<std::byte>(static_cast<uint64_t>(address)), size};
  long result = signalled_tid != 0 ? request_signals(event, signalled_tid) : 0;
  if (result == 0) result = system_call(SYS_ioctl, event.get(), PERF_EVENT_IOC_ENABLE, 0L);
  if (result != 0) close();
  return static_cast<int>(-result);
}

void PerfEvent::close() noexcept {
  if (is_open() && keeps_place_) reserve_place(mapping_);
  if (is_open() && !keeps_place_) system_call(SYS_munmap, mapping_.data(), mapping_.size());
  mapping_ = {};
}

void reserve_place(std::span<std::byte> place) noexcept {
  system_call(SYS_mmap, place.data(), place.size(), PROT_NONE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1L, 0L);
}

bool PerfEvent::raised(const siginfo_t& signal) noexcept {
  // A socket's own SIGURG comes as SI_KERNEL.
  return signal.si_code == POLL_IN || signal.si_code == POLL_HUP;
}

// The perf buffer is written backward from position zero, so the newest record is at the head.
uint64_t PerfEvent::newest_position() const noexcept {
  const auto* page = reinterpret_cast<const perf_event_mmap_page*>(mapping_.data());
  return __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
}

uint64_t PerfEvent::word_at(uint64_t position) const noexcept {
  return load<uint64_t>(mapping_.data() + kPageSize, position & (mapping_.size() - kPageSize - 8));
}

uint64_t PerfEvent::newest_value() const noexcept {
  if (!is_open()) return 0;
  const uint64_t head = newest_position();
  for (uint64_t position = head; position != 0 && position - head < kPageSize / 2;) {
    const uint64_t word = word_at(position);
    const auto header = load<perf_event_header>(&word);
    if (header.type == PERF_RECORD_SAMPLE) return word_at(position + 8);
    if (header.size == 0) break;
    position += header.size;
  }
  return 0;
}

size_t PerfEvent::find_system_chain(const Registers& registers,
                                    std::span<uint64_t> out) const noexcept {
  if (!is_open()) return 0;
  const uint64_t head = newest_position();
  // The oldest records are left alone, as Linux may overwrite them while we read.
  const uint64_t safe_size = mapping_.size() - kPageSize - kPageSize / 4;
  for (uint64_t position = head; position != 0;) {
    const uint64_t word = word_at(position);
    const auto header = load<perf_event_header>(&word);
    const uint64_t end = position + header.size;
    if (header.size == 0 || end - head > safe_size) break;
    // A sample: the chain's length, the chain, the registers' ABI, the registers.
    const uint64_t length = word_at(position + 8);
    if (header.type == PERF_RECORD_SAMPLE && (3 + length + Registers::kCount) * 8 == header.size) {
      std::array<uint64_t, Registers::kCount> sampled;
      for (size_t i = 0; i < sampled.size(); ++i)
        sampled[i] = word_at(end - 8 * (sampled.size() - i));
      if (registers.enters_linux_like(Registers::from_perf(sampled))) {
        size_t count = 0;
        for (uint64_t i = 0; i < length && count < out.size(); ++i) {
          const uint64_t address = word_at(position + 16 + 8 * i);
          if (address < static_cast<uint64_t>(PERF_CONTEXT_MAX)) out[count++] = address;
        }
        return count;
      }
    }
    position = end;
  }
  return 0;
}

}  // namespace sprof::agent
