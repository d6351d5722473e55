#include "sampler/python/stack_walker.h"

namespace sprof::python {
namespace {

// Nothing if the frame's position lies outside its code.
std::optional<int64_t> bytecode_offset(Memory& memory, const Layout& layout, const RawFrame& frame,
                                       const CodeObject& code) {
  if (layout.frame_model == FrameModel::kObjects) {
    return static_cast<int64_t>(frame.position) * (layout.minor == 10 ? 2 : 1);
  }
  const auto offset_from = [&](uint64_t bytecode) -> std::optional<int64_t> {
    // A frame that has not started points one instruction before its code.
    if (frame.position + 2 - bytecode > code.bytecode_size + 2) return std::nullopt;
    return static_cast<int64_t>(frame.position - bytecode);
  };
  if (const auto offset = offset_from(code.address + layout.code_bytecode)) return offset;
  if (code.thread_bytecodes == 0) return std::nullopt;
  // A free-threaded build gives threads their own copies, in an array that starts with its length.
  return offset_from(memory.word(code.thread_bytecodes + 8 + frame.bytecode_index * 8UL));
}

}  // namespace

Stack StackWalker::walk(Memory& memory, const Interpreter& interpreter, ThreadStateFinder& finder,
                        uint64_t thread_id, MemoryRange stack) noexcept {
  const Layout& layout = interpreter.layout;
  Stack result;
  chain_.clear();
  for (const ThreadState& state : finder.find(memory, interpreter, thread_id)) {
    if (result.gil == 0) result.gil = state.gil;
    result.holds_gil |= state.holds_gil;
    result.collecting |= state.collecting;
    result.complete = result.complete && chain_.append(memory, layout, state.top, stack);
  }

  const std::span<const RawFrame> raw_frames = chain_.frames();
  const std::span<CodeObject> codes = list_codes(raw_frames);
  code_reader_.read(memory, layout, codes);
  size_t count = 0;
  for (size_t i = 0; i < raw_frames.size(); ++i) {
    const CodeObject& code = codes[code_index_[i]];
    const auto offset =
        code.identity != 0 ? bytecode_offset(memory, layout, raw_frames[i], code) : std::nullopt;
    if (offset) {
      frames_[count++] = {code.identity, raw_frames[i].anchor, *offset};
    } else if (i != 0) {  // The top frame may be half built or half torn down; no other may.
      result.complete = false;
      break;
    }
  }
  result.frames = {frames_.data(), count};
  result.codes = codes;
  return result;
}

// Lists each frame's code object, mostly once however often it recurs.
std::span<CodeObject> StackWalker::list_codes(std::span<const RawFrame> frames) noexcept {
  std::array<uint16_t, 251> recent{};
  uint16_t count = 0;
  for (size_t i = 0; i < frames.size(); ++i) {
    uint16_t& index = recent[frames[i].code / 16 % recent.size()];
    if (index >= count || codes_[index].address != frames[i].code) {
      index = count++;
      codes_[index].address = frames[i].code;
    }
    code_index_[i] = index;
  }
  return {codes_.data(), count};
}

}  // namespace sprof::python
