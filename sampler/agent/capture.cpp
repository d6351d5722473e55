#include "sampler/agent/capture.h"

#include <sys/prctl.h>

#include <algorithm>

#include "base/clock.h"
#include "sampler/agent/channel.h"
#include "sampler/agent/module_watch.h"
#include "sampler/agent/own_memory.h"
#include "sampler/agent/regions.h"
#include "sampler/agent/system.h"

namespace sprof::agent {
namespace {

constexpr uint32_t kSamplesPerNameCheck = 16;
// For a fiber or an alternate signal stack, whose end is unknown.
constexpr uint64_t kForeignStackCopy = 64 * kKiB;

// The code objects that the recorder knows. One that is evicted is merely described again.
constinit std::array<std::atomic<uint64_t>, 8192> g_described{};
constinit std::atomic<uint64_t> g_fork_salt = 0;

bool describe(Memory& memory, const python::Layout& layout, const python::CodeObject& code) {
  const auto name = python::locate_string(memory, layout, code.name, python::kMaxTextLength);
  const auto file = python::locate_string(memory, layout, code.file, python::kMaxTextLength);
  const auto lines =
      python::locate_bytes(memory, layout, code.line_table, python::kMaxLineTableSize);
  const size_t size = name.range.size + file.range.size + lines.range.size;
  std::byte* payload = g_channel.reserve(MessageType::kCode, sizeof(CodeMessage) + size);
  if (payload == nullptr) return false;
  const MemoryRange ranges[] = {name.range, file.range, lines.range};
  const bool copied = memory.gather(ranges, payload + sizeof(CodeMessage)) == size;
  const CodeMessage message{copied ? code.identity : 0,
                            code.first_line,
                            static_cast<uint32_t>(name.range.size),
                            name.character_size,
                            static_cast<uint32_t>(file.range.size),
                            file.character_size,
                            static_cast<uint32_t>(lines.range.size)};
  std::memcpy(payload, &message, sizeof(message));
  RingWriter::commit(payload);
  return copied;
}

// `send` returns whether the recorder got the description.
template <typename Send>
void describe_once(uint64_t identity, Send send) {
  if (identity == 0) return;
  // Two slots each, so that a pair of hot functions cannot keep evicting one another.
  const size_t slot = (identity >> 32) % g_described.size();
  const uint64_t key = identity + g_channel.control().code_epoch.load(std::memory_order_relaxed) +
                       g_fork_salt.load(std::memory_order_relaxed);
  const uint64_t first = g_described[slot].load(std::memory_order_acquire);
  if (first == key || g_described[slot ^ 1].load(std::memory_order_acquire) == key) return;
  if (!send()) return;
  if (first != 0) g_described[slot ^ 1].store(first, std::memory_order_release);
  g_described[slot].store(key, std::memory_order_release);
}

// The recorder cannot look for itself: by then the object, or the process, may be gone.
void describe_new_code(Memory& memory, const python::Layout& layout, const python::Stack& stack) {
  for (const python::CodeObject& code : stack.codes) {
    describe_once(code.identity, [&] { return describe(memory, layout, code); });
  }
  for (const python::ClassName& name : stack.classes) {
    describe_once(name.identity,
                  [&] { return g_channel.send(MessageType::kClass, {bytes_of(name)}); });
  }
}

// The used part of the thread's own stack; empty if the thread is running on another.
MemoryRange live_stack(const ThreadIdentity& thread, uint64_t sp) {
  if (sp - thread.stack.address >= thread.stack.size) return {};
  const uint64_t start = std::max(sp - Registers::kRedZone, sp - sp % kPageSize);
  return {start, std::min(thread.stack.address + thread.stack.size - start, kMaxStackCopy)};
}

// A program may put guard pages inside its stack, for fibers. One byte of each page tells.
MemoryRange readable_part(Memory& memory, MemoryRange range, std::span<MemoryRange> probes) {
  const uint64_t first_page = range.address - range.address % kPageSize;
  size_t count = 0;
  for (uint64_t page = first_page; page < range.address + range.size; page += kPageSize) {
    probes[count++] = {page, 1};
  }
  std::array<std::byte, kMaxStackPages> bytes;
  const uint64_t end = first_page + memory.gather(probes.first(count), bytes.data()) * kPageSize;
  return {range.address, std::min(range.size, end - std::min(end, range.address))};
}

void count_as_lost(const CaptureRequest& request) {
  if (request.cause == SampleCause::kLaunch) return;  // Its kernel's total does not depend on it.
  Control& control = g_channel.control();
  control.lost_samples.fetch_add(1, std::memory_order_relaxed);
  (request.cause == SampleCause::kEvent ? control.lost_events : control.lost_cpu_ns)
      .fetch_add(request.weight, std::memory_order_relaxed);
}

void send_paused(const ThreadIdentity& thread, const CaptureRequest& request) {
  SampleMessage message{};
  message.time_ns = monotonic_ns();
  message.weight = request.weight;
  message.tid = static_cast<uint32_t>(thread.tid);
  message.cause = request.cause;
  message.flags = SampleMessage::kPaused;
  if (!g_channel.send(MessageType::kSample, {bytes_of(message)})) count_as_lost(request);
}

std::byte* append(std::byte* out, Bytes bytes) {
  if (!bytes.empty()) std::memcpy(out, bytes.data(), bytes.size());
  return out + bytes.size();
}

}  // namespace

void Capturer::capture(const ThreadIdentity& thread, const CaptureRequest& request) noexcept {
  const bool wants_stack = request.cause != SampleCause::kSignalBlocked;
  if (!g_channel.has_room_for(kForeignStackCopy)) return count_as_lost(request);
  if (g_channel.control().regions.pause_clock.is_paused()) return send_paused(thread, request);
  OwnMemory memory(thread.tid);
  replay_.begin(memory);
  const MemoryRange live =
      readable_part(replay_, live_stack(thread, request.registers.sp()), probes_);
  memory.read_directly(live);
  replay_.bypass(live);
  MemoryRange copied{};
  if (wants_stack)
    copied = live.size != 0 ? live : MemoryRange{request.registers.sp(), kForeignStackCopy};
  announce_modules(replay_, memory);
  python::Stack python_stack;
  if (const python::Interpreter* interpreter = current_interpreter();
      interpreter != nullptr && wants_stack) {
    python_stack = walker_.walk(replay_, *interpreter, finder_, thread.pthread, live);
    describe_new_code(memory, interpreter->layout, python_stack);
  }

  std::byte* const payload = g_channel.reserve(
      MessageType::kSample, sizeof(SampleMessage) + python_stack.frames.size_bytes() +
                                request.kernel_chain.size_bytes() + copied.size);
  if (payload == nullptr) return count_as_lost(request);
  std::byte* next = append(payload + sizeof(SampleMessage), std::as_bytes(python_stack.frames));
  next = append(next, std::as_bytes(request.kernel_chain));
  const SampleMessage message{
      .time_ns = monotonic_ns(),
      .weight = request.weight,
      .tid = static_cast<uint32_t>(thread.tid),
      .cause = request.cause,
      .flags = (python_stack.complete ? 0 : SampleMessage::kPythonCut) |
               (python_stack.holds_gil ? SampleMessage::kHoldsGil : 0) |
               (python_stack.collecting ? SampleMessage::kCollecting : 0),
      .python_frame_count = static_cast<uint32_t>(python_stack.frames.size()),
      .kernel_frame_count = static_cast<uint32_t>(request.kernel_chain.size()),
      .stack_size = static_cast<uint32_t>(memory.gather({&copied, 1}, next)),
      .stack_address = copied.address,
      .region = own_region(),
      .name = samples_++ % kSamplesPerNameCheck == 0 ? own_thread_name() : ThreadName{},
      .registers = request.registers};
  append(payload, bytes_of(message));
  RingWriter::commit(payload);
}

void forget_described_code() noexcept { g_fork_salt.fetch_add(1ULL << 32); }

ThreadName own_thread_name() noexcept {
  ThreadName name{};
  system_call(SYS_prctl, PR_GET_NAME, name.data(), 0L, 0L, 0L);
  return name;
}

}  // namespace sprof::agent
