#include "sampler/sources/outside/call_repair_x86_64.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <tuple>

#include "base/files.h"
#include "sampler/procfs/proc_files.h"
#include "sampler/procfs/remote_memory.h"
#include "sampler/sources/outside/call_remainder.h"

// rbx holds the sum so far, and r12 the result after which a second call follows, or zero. The
// offsets are Frame's. A recvmmsg that was cut leaves Linux's code for a restart on its
// socket, for the next call to return.
asm(R"(
  .pushsection .rodata
  .globl sprof_routine, sprof_routine_result, sprof_routine_last
  .hidden sprof_routine, sprof_routine_result, sprof_routine_last
sprof_routine:
0:
  mov 24(%rsp), %rax
  syscall
sprof_routine_result:
  cmp $-512, %rax
  je 0b
  test %rax, %rax
  jle 1f
  add %rax, %rbx
  cmp %rax, %r12
  jne 1f
  xor %r12d, %r12d
  mov 0(%rsp), %rsi
  mov 8(%rsp), %rdx
  mov 16(%rsp), %r10
  jmp 0b
1:
  mov %rbx, %rax
  mov 32(%rsp), %rdi
  mov 40(%rsp), %rsi
  mov 48(%rsp), %rdx
  mov 56(%rsp), %r10
  mov 64(%rsp), %r8
  mov 72(%rsp), %r9
  mov 80(%rsp), %rbx
  mov 88(%rsp), %r12
  mov 96(%rsp), %rcx
  lea 232+128(%rsp), %rsp
sprof_routine_last:
  notrack jmp *%rcx
  .org sprof_routine + 128, 0xcc
  .popsection
)");

namespace sprof::sampler {

constexpr size_t kRoutineSize = 128;
using Routine = std::array<std::byte, kRoutineSize>;
extern "C" const Routine sprof_routine;
extern "C" const char sprof_routine_result, sprof_routine_last;

namespace {

// Linux's own code for "restart, unless a signal handler runs".
constexpr auto kRestartUnlessHandled = static_cast<uint64_t>(-514);
constexpr uint64_t kRoutineOffset = kPageSize - kRoutineSize;

// It lies below the red zone of the function that made the call.
struct Frame {
  std::array<uint64_t, 3> second_arguments;
  SystemCall call;
  uint64_t rbx, r12, pc;
  CallRemainder::Scratch scratch;
};
static_assert(offsetof(Frame, call) == 24 && offsetof(Frame, pc) == 96 && sizeof(Frame) == 232);
constexpr uint64_t kFrameDepth = sizeof(Frame) + Registers::kRedZone;

uint64_t offset_of(const char& label) { return address_of(&label) - address_of(&sprof_routine); }

bool has_routine_at(int tid, uint64_t address) {
  return RemoteMemory(tid).read<Routine>(address) == sprof_routine;
}

bool is_in_routine(int tid, uint64_t pc) {
  return pc % kPageSize >= kRoutineOffset && has_routine_at(tid, pc - pc % kRoutineSize);
}

// Unlike process_vm_writev, this grows a stack, and gives the process its own copy of code.
bool poke(int tid, uint64_t address, Bytes bytes) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    if (::ptrace(PTRACE_POKEDATA, tid, address + at, load<uint64_t>(bytes.data(), at)) != 0) {
      return false;
    }
  }
  return true;
}

// The vDSO's last bytes are padding, or at worst section headers, which no running program uses.
// Every process has the same vDSO as ours.
std::optional<uint64_t> routine_address(int tid) {
  const auto* header = to_pointer<const Elf64_Ehdr>(::getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return std::nullopt;
  const uint64_t offset =
      round_up(header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr), kPageSize) - kRoutineSize;
  if (offset < header->e_shoff) return std::nullopt;
  const std::string vector = read_file(proc_path(tid, "auxv")).value_or("");
  for (size_t at = 0; const auto entry = try_load<Elf64_auxv_t>(text_bytes(vector), at);
       at += sizeof(*entry)) {
    if (entry->a_type != AT_SYSINFO_EHDR) continue;
    // A process may have moved it, as one that was restored from a checkpoint has.
    const auto theirs = RemoteMemory(tid).read<Elf64_Ehdr>(entry->a_un.a_val);
    if (!theirs || std::memcmp(&*theirs, header, sizeof(*header)) != 0) break;
    return entry->a_un.a_val + offset;
  }
  return std::nullopt;
}

std::optional<uint64_t> install_routine(int tid) {
  const std::optional<uint64_t> address = routine_address(tid);
  const bool is_there =
      address && (has_routine_at(tid, *address) || poke(tid, *address, sprof_routine));
  return is_there ? address : std::nullopt;
}

// The thread's memory that is written here is dead until its registers are set, in one step.
void continue_call(int tid, user_regs_struct state) {
  const bool is_again = is_in_routine(tid, state.rip);
  if (is_again && state.rax == state.r12) return;
  const uint64_t done = state.rax + (is_again ? state.rbx : 0);
  if (!is_again) state.rsp -= kFrameDepth;
  std::optional<Frame> frame =
      is_again ? RemoteMemory(tid).read<Frame>(state.rsp)
               : Frame{{},
                       {static_cast<long>(state.orig_rax),
                        {state.rdi, state.rsi, state.rdx, state.r10, state.r8, state.r9}},
                       state.rbx,
                       state.r12,
                       state.rip,
                       {}};
  if (!frame) return;
  const auto rest = remainder_of(tid, frame->call, done, state.rsp + offsetof(Frame, scratch));
  if (!rest) return;
  frame->scratch = rest->scratch;
  if (rest->second) std::copy_n(rest->second->begin() + 1, 3, frame->second_arguments.begin());
  if (!is_again) {
    const std::optional<uint64_t> routine = install_routine(tid);
    if (!routine) return;
    state.rip = state.rcx = *routine + offset_of(sprof_routine_result);
  }
  if (!poke(tid, state.rsp, bytes_of(*frame))) return;

  std::tie(state.rdi, state.rsi, state.rdx, state.r10, state.r8, state.r9) =
      std::tuple_cat(rest->first);
  state.rbx = done;
  state.r12 = rest->second ? rest->first_size : 0;
  // A signal of the job's own that is handled now ends the call, as it would have.
  state.rax = kRestartUnlessHandled;
  ::ptrace(PTRACE_SETREGS, tid, nullptr, &state);
}

}  // namespace

void repair_call(int tid, const user_regs_struct& state) {
  const auto call = static_cast<long>(state.orig_rax);
  const auto result = static_cast<long>(state.rax);
  if (call < 0) return;
  if (result > 0 && Registers::from_ptrace(state).after_system_call()) continue_call(tid, state);
  // Linux restarts most calls after a stop, but not epoll_wait and a few others. A close has
  // taken effect whatever it returns.
  if (result == -EINTR && call != SYS_close) {
    user_regs_struct restarted = state;
    restarted.rax = kRestartUnlessHandled;
    ::ptrace(PTRACE_SETREGS, tid, nullptr, &restarted);
  }
}

Registers as_the_job_left_them(int tid, Registers registers) {
  if (!is_in_routine(tid, registers.pc())) return registers;
  auto& values = registers.values;
  if (registers.pc() % kRoutineSize == offset_of(sprof_routine_last)) {
    values[Registers::kPc] = values[Registers::kCx];
  } else if (const auto frame = RemoteMemory(tid).read<Frame>(registers.sp())) {
    values[Registers::kPc] = frame->pc;
    values[Registers::kSp] += kFrameDepth;
    values[Registers::kBx] = frame->rbx;
    values[Registers::kR12] = frame->r12;
  }
  return registers;
}

}  // namespace sprof::sampler
