#include "sampler/cpython/thread_states.h"

#include <algorithm>
#include <bit>

namespace sprof::python {
namespace {

constexpr int kMaxInterpreters = 256;
constexpr int kMaxThreads = 16384;

// An idle state's cframe is the root cframe, which lies inside the state itself.
bool runs_code(const Layout& layout, const ThreadState& state) {
  constexpr uint64_t kStateSize = 512;
  return state.top != 0 && !(layout.has_cframes() && state.top - state.address < kStateSize);
}

uint64_t find_gil(Memory& memory, const Interpreter& interpreter, uint64_t interpreter_state) {
  const Layout& layout = interpreter.layout;
  if (layout.runtime_gil != 0) return interpreter.runtime + layout.runtime_gil;
  if (layout.interpreter_gil_pointer == 0) return 0;
  return memory.word(interpreter_state + layout.interpreter_gil_pointer);
}

}  // namespace

std::span<const ThreadState> ThreadStateFinder::find(Memory& memory, const Interpreter& interpreter,
                                                     uint64_t thread_id) noexcept {
  const bool still_valid = refresh(memory, interpreter, thread_id);
  if (still_valid && state_count_ == 1 && single_interpreter_ &&
      runs_code(interpreter.layout, states_[0])) {
    return {states_.data(), 1};
  }
  // A state is linked before it is bound to its thread, and no witness shows the binding. Hence
  // the occasional scan regardless.
  ++calls_;
  const bool scan_is_due = std::has_single_bit(calls_) || calls_ % 64 == 0;
  if (!still_valid || scan_is_due || !witnesses_agree(memory)) {
    scan(memory, interpreter, thread_id);
    if (!refresh(memory, interpreter, thread_id)) state_count_ = 0;
  }
  return {states_.data(), state_count_};
}

// Reads what changes from sample to sample. False if a remembered state is no longer ours.
bool ThreadStateFinder::refresh(Memory& memory, const Interpreter& interpreter,
                                uint64_t thread_id) noexcept {
  const Layout& layout = interpreter.layout;
  for (ThreadState& state : std::span(states_.data(), state_count_)) {
    struct {
      uint64_t first_interpreter, thread_id, top;
      uint32_t collecting, gil_locked;
      uint64_t gil_holder;
    } now{};
    const MemoryRange ranges[] = {
        {interpreter.runtime + layout.runtime_interpreters, 8},
        {state.address + layout.thread_id, 8},
        {state.address + layout.thread_top, 8},
        {layout.runtime_collecting != 0 ? interpreter.runtime + layout.runtime_collecting
                                        : state.interpreter + layout.interpreter_collecting,
         4},
        {state.gil + Layout::kGilLocked, 4},
        {state.gil + Layout::kGilHolder, 8}};
    constexpr size_t kEssentialSize = 24;
    if (memory.gather({ranges, state.gil != 0 ? 6U : 4U}, &now) < kEssentialSize ||
        now.thread_id != thread_id) {
      return false;
    }
    if (now.first_interpreter != state.interpreter) single_interpreter_ = false;
    state.top = now.top;
    state.holds_gil = now.gil_locked == 1 && now.gil_holder == state.address;
    state.collecting = now.collecting == 1;
  }
  return true;
}

void ThreadStateFinder::scan(Memory& memory, const Interpreter& interpreter,
                             uint64_t thread_id) noexcept {
  const Layout& layout = interpreter.layout;
  state_count_ = 0;
  witness_count_ = 0;
  int interpreter_count = 0;
  int thread_count = 0;
  for (uint64_t owner = witness(memory, interpreter.runtime + layout.runtime_interpreters);
       owner != 0 && interpreter_count < kMaxInterpreters;
       owner = memory.word(owner + layout.interpreter_next), ++interpreter_count) {
    uint64_t state = witness(memory, owner + layout.interpreter_threads);
    if (state != 0) witness(memory, state + layout.thread_id);
    // Before 3.12 a state bears its creator's id until its own thread starts. The oldest match
    // is then the real one, unless a newer one is running code.
    ThreadState best;
    for (; state != 0 && thread_count < kMaxThreads; ++thread_count) {
      struct {
        uint64_t next, thread_id, top;
      } fields{};
      const MemoryRange ranges[] = {{state + layout.thread_next, 8},
                                    {state + layout.thread_id, 8},
                                    {state + layout.thread_top, 8}};
      if (memory.gather(ranges, &fields) != sizeof(fields)) break;
      if (fields.thread_id == thread_id) {
        best = {state, owner, find_gil(memory, interpreter, owner), fields.top};
        if (runs_code(layout, best)) break;
      }
      state = fields.next;
    }
    if (best.address != 0 && state_count_ < states_.size()) states_[state_count_++] = best;
  }
  single_interpreter_ = interpreter_count == 1;
}

uint64_t ThreadStateFinder::witness(Memory& memory, uint64_t address) noexcept {
  const uint64_t value = memory.word(address);
  if (witness_count_ < kMaxWitnesses) {
    witness_ranges_[witness_count_] = {address, 8};
    witness_values_[witness_count_++] = value;
  }
  return value;
}

bool ThreadStateFinder::witnesses_agree(Memory& memory) const noexcept {
  std::array<uint64_t, kMaxWitnesses> now;
  return witness_count_ != 0 && witness_count_ < kMaxWitnesses &&
         memory.gather({witness_ranges_.data(), witness_count_}, now.data()) ==
             witness_count_ * 8 &&
         std::equal(now.begin(), now.begin() + witness_count_, witness_values_.begin());
}

uint64_t find_pthread(Memory& memory, const Interpreter& interpreter, uint32_t tid) noexcept {
  // Where glibc's thread descriptor keeps the tid.
  constexpr uint64_t kGlibcTid = 0x2d0;
  const Layout& layout = interpreter.layout;
  int steps = 0;
  for (uint64_t owner = memory.word(interpreter.runtime + layout.runtime_interpreters);
       owner != 0 && ++steps < kMaxThreads; owner = memory.word(owner + layout.interpreter_next)) {
    for (uint64_t state = memory.word(owner + layout.interpreter_threads);
         state != 0 && ++steps < kMaxThreads; state = memory.word(state + layout.thread_next)) {
      const uint64_t pthread = memory.word(state + layout.thread_id);
      if (memory.read<uint32_t>(pthread + kGlibcTid) == tid) return pthread;
    }
  }
  return 0;
}

}  // namespace sprof::python
