#include "sampler/agent/core/memory_lock.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>

#include "sampler/agent/core/system.h"

// The linker defines it.
extern __attribute__((visibility("hidden"))) const Elf64_Ehdr g_own_header asm("__ehdr_start");

namespace sprof::agent {
namespace {

constinit NextFunction<int(int)> g_next_mlockall("mlockall");
constinit std::atomic<bool> g_locks_future = false;

// A mapping that grows stays unlocked, while a new one would be locked and counted.
long map_unlocked(size_t size, int protection, int flags, long fd) {
  const long seed = system_call(SYS_mmap, nullptr, kPageSize, protection, flags, fd, 0L);
  if (seed < 0) return seed;
  system_call(SYS_munlock, seed, kPageSize);
  const long address = system_call(SYS_mremap, seed, kPageSize, size, MREMAP_MAYMOVE);
  if (address < 0) system_call(SYS_munmap, seed, kPageSize);
  return address;
}

struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  bool is_ours = false;
  bool may_be_ours = false;
};

bool holds(std::string_view line, std::string_view part) {
  return line.find(part) != std::string_view::npos;
}

uint64_t take_hex(std::string_view& text) {
  uint64_t value = 0;
  for (; !text.empty() && text[0] != '-' && text[0] != ' '; text.remove_prefix(1)) {
    value = value * 16 + static_cast<uint64_t>(text[0] - (text[0] >= 'a' ? 'a' - 10 : '0'));
  }
  if (!text.empty()) text.remove_prefix(1);
  return value;
}

// Lines of smaps that describe a mapping start with a capital. The last one has its flags, among
// which `rr` is the mark of mark_as_ours().
template <typename Visit>
void read_line(std::string_view line, Mapping& mapping, Visit visit) {
  if (line.starts_with("VmFlags:")) {
    mapping.is_ours |= mapping.may_be_ours && holds(line, " rr");
    visit(mapping);
  } else if (!line.empty() && (line[0] < 'A' || line[0] > 'Z')) {
    mapping.start = take_hex(line);
    mapping.end = take_hex(line);
    mapping.is_ours = line.ends_with("/libsprof-agent.so") || line.ends_with("[vsyscall]");
    mapping.may_be_ours = !holds(line, "/") || holds(line, "/memfd:sprof-");
  }
}

// Returns false without /proc.
template <typename Visit>
bool visit_mappings(Visit visit) {
  const TransientFd file(
      system_call(SYS_openat, AT_FDCWD, "/proc/thread-self/smaps", O_RDONLY | O_CLOEXEC));
  std::array<char, 512> block;
  std::array<char, 512> line;
  size_t length = 0;
  Mapping mapping;
  for (long size; (size = system_call(SYS_read, file.get(), block.data(), block.size())) > 0;) {
    for (const char letter : std::span(block.data(), static_cast<size_t>(size))) {
      if (letter == '\n') {
        read_line({line.data(), length}, mapping, visit);
        length = 0;
      } else if (length < line.size()) {
        line[length++] = letter;
      }
    }
  }
  return static_cast<bool>(file);
}

bool job_fits_limit() {
  uint64_t size = 0;
  rlimit limit{};
  system_call(SYS_getrlimit, RLIMIT_MEMLOCK, &limit);
  return visit_mappings([&](const Mapping& mapping) {
           if (!mapping.is_ours) size += mapping.end - mapping.start;
         }) &&
         size <= limit.rlim_cur;
}

// As mlockall does, it passes over what cannot be locked.
void lock_job_alone(int flags) {
  system_call(SYS_munlockall);
  if ((flags & MCL_FUTURE) != 0) system_call(SYS_mlockall, flags & ~MCL_CURRENT);
  visit_mappings([&](const Mapping& mapping) {
    if (mapping.is_ours) return;
    system_call((flags & MCL_ONFAULT) != 0 ? SYS_mlock2 : SYS_mlock, mapping.start,
                mapping.end - mapping.start, MLOCK_ONFAULT);
  });
}

// Advice that changes nothing here, and that jobs give only for files.
void mark_as_ours(uint64_t address, uint64_t size) {
  system_call(SYS_madvise, address, size, MADV_RANDOM);
}

// The zeroed end of the agent's data is a mapping that has no name.
void mark_static_tables() {
  const uint64_t base = address_of(&g_own_header);
  for (const Elf64_Phdr& segment :
       std::span(to_pointer<const Elf64_Phdr>(base + g_own_header.e_phoff), g_own_header.e_phnum)) {
    const uint64_t start = round_up(base + segment.p_vaddr + segment.p_filesz, kPageSize);
    const uint64_t end = base + segment.p_vaddr + segment.p_memsz;
    if (segment.p_type == PT_LOAD && start < end) mark_as_ours(start, end - start);
  }
}

void unlock_our_memory() {
  visit_mappings([](const Mapping& mapping) {
    if (mapping.is_ours) system_call(SYS_munlock, mapping.start, mapping.end - mapping.start);
  });
}

}  // namespace

std::byte* map_memory(size_t size, int protection, int flags, long fd) noexcept {
  long address = -EAGAIN;
  if (!g_locks_future.load(std::memory_order_relaxed)) {
    address = system_call(SYS_mmap, nullptr, size, protection, flags, fd, 0L);
  }
  if (address == -EAGAIN) address = map_unlocked(size, protection, flags, fd);
  if (address < 0) return nullptr;
  mark_as_ours(static_cast<uint64_t>(address), size);
  return to_pointer<std::byte>(static_cast<uint64_t>(address));
}

SPROF_EXPORT int mlockall(int flags) noexcept {
  if ((flags & MCL_FUTURE) != 0) g_locks_future.store(true);
  const int saved_errno = errno;
  mark_static_tables();
  if (g_next_mlockall.get()(flags) == 0) {
    if ((flags & MCL_CURRENT) != 0) unlock_our_memory();
    return 0;
  }
  if (errno != ENOMEM || !job_fits_limit()) return -1;
  lock_job_alone(flags);
  errno = saved_errno;
  return 0;
}

}  // namespace sprof::agent
