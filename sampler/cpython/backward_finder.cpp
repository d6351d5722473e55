#include "sampler/cpython/backward_finder.h"

#include <algorithm>

#include "base/hash.h"

namespace sprof::python {
namespace {

// All zero if it has none.
TopFrame read_top_frame(Memory& memory, const Layout& layout, uint64_t top) {
  const uint64_t frame =
      top != 0 && layout.has_cframes() ? memory.word(top + layout.cframe_frame) : top;
  std::array<std::byte, Layout::kMaxFrameSize> bytes;
  if (frame == 0 || !memory.read(frame, bytes.data(), layout.frame_size())) return {};
  return {frame, load<uint64_t>(bytes.data(), layout.frame_code) & ~Layout::kTagBits,
          load<uint32_t>(bytes.data(), layout.frame_position)};
}

}  // namespace

bool BackwardCaller::still_waits(Memory& memory, const Layout& layout) const noexcept {
  return read_top_frame(memory, layout, memory.word(state + layout.thread_top)) == top;
}

BackwardFinder::BackwardFinder() noexcept = default;

std::optional<BackwardCaller> BackwardFinder::find(Memory& memory, const Interpreter& interpreter,
                                                   uint64_t worker) noexcept {
  const Layout& layout = interpreter.layout;
  if (!list_threads(memory, interpreter, worker)) return std::nullopt;
  const std::span threads(threads_.data(), thread_count_);
  const auto is_bystander = [&](size_t i) {
    return i < bystander_count_ && bystanders_[i] == hash_bytes(bytes_of(threads[i].caller.top));
  };
  for (size_t i = 0; i < threads.size(); ++i) {
    threads[i].waits = !is_bystander(i) && learn(memory, layout, threads[i].caller.top.code);
  }

  std::optional<BackwardCaller> found;
  size_t count = 0;
  for (size_t i = 0; i < threads.size(); ++i) {
    if (is_bystander(i)) continue;
    const bool inside = threads[i].waits || is_inside_backward(memory, layout, threads[i].chain);
    bystanders_[i] = inside ? 0 : hash_bytes(bytes_of(threads[i].caller.top));
    count += inside ? 1 : 0;
    if (threads[i].waits) found = threads[i].caller;
  }
  bystander_count_ = threads.size();
  return count == 1 ? found : std::nullopt;
}

bool BackwardFinder::list_threads(Memory& memory, const Interpreter& interpreter,
                                  uint64_t worker) noexcept {
  const Layout& layout = interpreter.layout;
  thread_count_ = 0;
  size_t steps = 0;
  for (uint64_t owner = memory.word(interpreter.runtime + layout.runtime_interpreters); owner != 0;
       owner = memory.word(owner + layout.interpreter_next)) {
    if (++steps > kMaxThreads) return false;
    for (uint64_t state = memory.word(owner + layout.interpreter_threads); state != 0;) {
      struct {
        uint64_t next, pthread, top;
      } fields{};
      const MemoryRange ranges[] = {{state + layout.thread_next, 8},
                                    {state + layout.thread_id, 8},
                                    {state + layout.thread_top, 8}};
      if (++steps > kMaxThreads || memory.gather(ranges, &fields) != sizeof(fields)) return false;
      const TopFrame top =
          fields.pthread != worker ? read_top_frame(memory, layout, fields.top) : TopFrame{};
      if (top.address != 0) {
        threads_[thread_count_++] = {{fields.pthread, state, top}, fields.top, false};
      }
      state = fields.next;
    }
  }
  return true;
}

// Whether it is the code of a function that calls the engine.
bool BackwardFinder::learn(Memory& memory, const Layout& layout, uint64_t code_address) noexcept {
  CodeObject code{};
  code.address = code_address;
  code_reader_.read(memory, layout, {&code, 1});
  if (torch_code_.role_of(memory, layout, code).kind != TorchRole::Kind::kBackward) return false;
  if (std::ranges::count(backward_codes_, code_address) == 0) {
    backward_codes_[codes_learnt_++ % backward_codes_.size()] = code_address;
    bystander_count_ = 0;
  }
  return true;
}

// As when it runs a hook.
bool BackwardFinder::is_inside_backward(Memory& memory, const Layout& layout,
                                        uint64_t chain) noexcept {
  chain_.clear();
  chain_.append(memory, layout, chain, {});
  return std::ranges::any_of(chain_.frames(), [&](const RawFrame& frame) {
    return frame.code != 0 && std::ranges::count(backward_codes_, frame.code) != 0;
  });
}

}  // namespace sprof::python
