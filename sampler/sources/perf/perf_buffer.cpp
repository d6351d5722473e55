#include "sampler/sources/perf/perf_buffer.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

namespace sprof::sampler {

UniqueFd open_perf_event(const perf_event_attr& attributes, int tid) {
  return UniqueFd(static_cast<int>(
      ::syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC)));
}

std::optional<PerfBuffer> PerfBuffer::open(const perf_event_attr& attributes, int tid, size_t size,
                                           size_t least_size) {
  PerfBuffer buffer;
  buffer.event_ = open_perf_event(attributes, tid);
  for (; buffer.event_ && size >= least_size; size /= 2) {
    buffer.mapping_ =
        MappedRange::map(buffer.event_.get(), kPageSize + size, PROT_READ | PROT_WRITE, MAP_SHARED);
    if (buffer.mapping_) return buffer;
  }
  return std::nullopt;
}

void PerfBuffer::set_period(uint64_t period) {
  ::ioctl(event_.get(), PERF_EVENT_IOC_PERIOD, &period);
}

double PerfBuffer::drain(const Consumer& consume) {
  auto* page = reinterpret_cast<perf_event_mmap_page*>(mapping_.bytes().data());
  const Bytes data = mapping_.bytes().subspan(kPageSize);
  const uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
  const uint64_t start = page->data_tail;
  std::vector<std::byte> joined;
  for (uint64_t tail = start; tail < head;) {
    const auto header = load<perf_event_header>(data.data(), tail % data.size());
    if (header.size < sizeof(header)) break;
    Bytes record = slice(data, tail % data.size(), header.size);
    if (record.size() < header.size) {
      const Bytes wrapped = data.first(header.size - record.size());
      joined.assign(record.begin(), record.end());
      joined.insert(joined.end(), wrapped.begin(), wrapped.end());
      record = joined;
    }
    consume(header, slice(record, sizeof(header)));
    tail += header.size;
    __atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
  }
  return static_cast<double>(head - start) / static_cast<double>(data.size());
}

}  // namespace sprof::sampler
