#include "sampler/agent/capture/binary_watch.h"

#include <elf.h>
#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <climits>

#include "base/hash.h"
#include "sampler/agent/capture/build_id.h"
#include "sampler/agent/core/channel.h"
#include "sampler/agent/core/system.h"

namespace sprof::agent {
namespace {

constexpr int kMaxBinaries = 16384;

// The public head of struct link_map.
struct Link {
  uint64_t bias, name, dynamic, next, previous;
};

// Only the thread that holds `g_busy` uses this.
struct Watch {
  uint64_t generation = 0;  // Of the announced list; zero if there is none.
  uint64_t unloads_seen = 0;
  uint64_t last_address = 0;
  Link last{};
  std::array<char, 2 * PATH_MAX> path{};
  std::array<Elf64_Phdr, 64> headers{};
  std::array<std::byte, 512> notes{};
  // Alternate, so that a thread in mid-walk never sees one being rewritten.
  std::array<python::Interpreter, 2> interpreters{};
  size_t interpreters_found = 0;
  bool has_interpreter = false;
};

constinit Watch g_watch;
constinit std::atomic<bool> g_busy = false;
constinit std::atomic<uint64_t> g_unloads = 0;
constinit std::atomic<int> g_closing = 0;  // Threads in dlclose.
constinit Redirect* g_redirect = nullptr;
constinit std::atomic<bool> g_redirecting = false;
constinit std::atomic<const python::Interpreter*> g_interpreter = nullptr;
// The newest binary that holds a Go runtime. None is ever unloaded.
constinit std::atomic<uint64_t> g_go_start = 0;
constinit std::atomic<uint64_t> g_go_end = 0;
constinit NextFunction<int(void*)> g_next_dlclose("dlclose");

std::span<const Elf64_Phdr> read_program_headers(Memory& memory, const Link& link) {
  uint64_t address = ::getauxval(AT_PHDR);
  size_t count = ::getauxval(AT_PHNUM);
  if (link.previous != 0) {
    const auto header = memory.read<Elf64_Ehdr>(link.bias);
    if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return {};
    address = link.bias + header->e_phoff;
    count = header->e_phnum;
  }
  if (count > g_watch.headers.size() ||
      !memory.read(address, g_watch.headers.data(), count * sizeof(Elf64_Phdr))) {
    return {};
  }
  return {g_watch.headers.data(), count};
}

Bytes read_notes(Memory& memory, const Elf64_Phdr& segment, uint64_t bias) {
  const Bytes notes(g_watch.notes.data(), std::min<size_t>(segment.p_memsz, g_watch.notes.size()));
  return memory.read(bias + segment.p_vaddr, g_watch.notes.data(), notes.size()) ? notes : Bytes{};
}

void take_build_id(Bytes notes, BinaryMessage& message) {
  const Bytes id = find_build_id(notes);
  if (id.empty() || id.size() > message.build_id.size()) return;
  std::memcpy(message.build_id.data(), id.data(), id.size());
  message.build_id_size = static_cast<uint32_t>(id.size());
}

// Looks for the type and the owner of the note that holds Go's own build id.
bool has_go_note(Bytes notes) {
  using namespace std::string_view_literals;
  return as_text(notes).find("\4\0\0\0Go\0\0"sv) != std::string_view::npos;
}

std::string_view read_text(Memory& memory, uint64_t address, char* buffer) {
  constexpr size_t kUsualSize = 256;
  size_t size = memory.read_some(address, buffer, kUsualSize);
  if (std::memchr(buffer, '\0', size) == nullptr)
    size = memory.read_some(address, buffer, PATH_MAX);
  return c_string(text_bytes({buffer, size}));
}

std::string_view read_path(Memory& memory, const Link& link) {
  char* const name = g_watch.path.data() + PATH_MAX;
  std::string_view path = read_text(memory, link.name, name);
  if (path.empty()) {
    const long length = system_call(SYS_readlink, "/proc/self/exe", name, size_t{PATH_MAX});
    if (length > 0) return {name, static_cast<size_t>(length)};
    // A mount namespace may have no /proc.
    path = read_text(memory, ::getauxval(AT_EXECFN), name);
  }
  if (path.empty() || path.front() == '/' || link.bias == ::getauxval(AT_SYSINFO_EHDR)) return path;
  const long length = system_call(SYS_getcwd, g_watch.path.data(), size_t{PATH_MAX});
  if (length <= 0) return path;
  g_watch.path[length - 1] = '/';
  std::memmove(g_watch.path.data() + length, name, path.size());
  return {g_watch.path.data(), static_cast<size_t>(length) + path.size()};
}

// False if the ring is full.
bool announce(Memory& memory, const Link& link) {
  const std::span<const Elf64_Phdr> headers = read_program_headers(memory, link);
  BinaryMessage message{
      g_watch.generation, link.bias, ~0ULL, 0, hash_bytes(std::as_bytes(headers)), 0, {}};
  bool is_go = false;
  for (const Elf64_Phdr& segment : headers) {
    if (segment.p_type == PT_NOTE) {
      const Bytes notes = read_notes(memory, segment, link.bias);
      take_build_id(notes, message);
      is_go |= has_go_note(notes);
    }
    if (segment.p_type != PT_LOAD) continue;
    message.start = std::min(message.start, link.bias + segment.p_vaddr);
    message.end = std::max(message.end, link.bias + segment.p_vaddr + segment.p_memsz);
  }
  if (is_go) {
    g_go_start.store(message.start);
    g_go_end.store(message.end);
  }
  return message.end == 0 ||
         g_channel.send(MessageType::kBinary,
                        {bytes_of(message), text_bytes(read_path(memory, link))});
}

bool look_for_interpreter(Memory& memory, const Link& link) {
  const auto found = python::detect_interpreter(memory, link.bias, link.dynamic);
  if (!found) return true;
  if (!g_channel.send(MessageType::kInterpreter, {bytes_of(*found)})) return false;
  // A stub that exports Python's functions may come before the real thing.
  g_watch.has_interpreter = found->readable();
  if (!found->readable()) return true;
  python::Interpreter& slot = g_watch.interpreters[g_watch.interpreters_found++ % 2];
  slot = *found;
  g_interpreter.store(&slot, std::memory_order_release);
  return true;
}

// The first link that was not announced. Starts over if any library may have been unloaded.
uint64_t first_new_link(Memory& memory) {
  const uint64_t unloads = g_unloads.load(std::memory_order_acquire);
  if (g_watch.last_address != 0 && unloads == g_watch.unloads_seen) {
    // A failed dlopen, and libc itself, unload without calling dlclose. They drop the last link.
    struct {
      Link last;
      uint64_t link_to_last;
    } now{};
    const MemoryRange ranges[] = {{g_watch.last_address, sizeof(Link)},
                                  {g_watch.last.previous + offsetof(Link, next), 8}};
    if (memory.gather(ranges, &now) == sizeof(now) && now.link_to_last == g_watch.last_address &&
        now.last.name == g_watch.last.name && now.last.dynamic == g_watch.last.dynamic) {
      return now.last.next;
    }
  }
  ++g_watch.generation;
  g_watch.unloads_seen = unloads;
  g_watch.has_interpreter = false;
  return address_of(_r_debug.r_map);
}

void announce_from(Memory& memory, uint64_t address) {
  for (int count = 0; address != 0 && count < kMaxBinaries; ++count) {
    const auto link = memory.read<Link>(address);
    if (!link || !announce(memory, *link) ||
        (!g_watch.has_interpreter && !look_for_interpreter(memory, *link))) {
      g_watch.last_address = 0;
      return;
    }
    g_watch.last = *link;
    g_watch.last_address = address;
    address = link->next;
  }
  if (!g_watch.has_interpreter) g_interpreter.store(nullptr, std::memory_order_release);
  g_channel.send(MessageType::kBinariesComplete,
                 {bytes_of(BinariesCompleteMessage{g_watch.generation})});
}

void redirect_while_loaded(Memory& memory) {
  g_redirecting.store(true);
  if (g_closing.load() == 0 && g_unloads.load() == g_watch.unloads_seen) {
    g_redirect(memory, g_watch.generation);
  }
  g_redirecting.store(false);
}

}  // namespace

void announce_binaries(Memory& routine, Memory& memory) noexcept {
  if (g_busy.exchange(true, std::memory_order_acquire)) return;  // Another thread is doing it.
  if (const uint64_t first = first_new_link(routine)) announce_from(memory, first);
  redirect_while_loaded(memory);
  g_busy.store(false, std::memory_order_release);
}

const python::Interpreter* current_interpreter() noexcept {
  return g_interpreter.load(std::memory_order_acquire);
}

bool is_in_go_binary(uint64_t address) noexcept {
  return address >= g_go_start.load() && address < g_go_end.load();
}

void forget_announced_binaries() noexcept {
  g_watch.last_address = 0;
  g_busy.store(false);
  g_redirecting.store(false);
  g_closing.store(0);
}

void prepare_binary_watch(Redirect* redirect) noexcept {
  g_redirect = redirect;
  g_next_dlclose.get();
}

// dlopen is not wrapped, as it resolves $ORIGIN from its caller's address.
SPROF_EXPORT int dlclose(void* handle) noexcept {
  // Another thread may be about to write to the library. That takes it microseconds and no lock.
  g_closing.fetch_add(1);
  const timespec moment{0, 20'000};
  while (g_redirecting.load() && is_own_process()) {
    system_call(SYS_nanosleep, &moment, nullptr);
  }
  const int result = g_next_dlclose.get()(handle);
  g_unloads.fetch_add(1, std::memory_order_release);
  g_closing.fetch_sub(1);
  return result;
}

}  // namespace sprof::agent
