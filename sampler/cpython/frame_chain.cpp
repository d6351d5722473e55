#include "sampler/cpython/frame_chain.h"

#include <algorithm>

namespace sprof::python {
namespace {

constexpr uint8_t kFirstNonPythonOwner = 3;

struct CFrame {
  uint64_t frame;
  uint64_t previous;
};

bool is_plausible(uint64_t pointer) { return pointer >= kPageSize && pointer % 8 == 0; }

bool is_suspended(const Layout& layout, const std::byte* frame) {
  return layout.minor == 10 ? load<int32_t>(frame, layout.frame_saved_stack) >= 0
                            : load<uint64_t>(frame, layout.frame_saved_stack) != 0;
}

}  // namespace

void FrameChain::clear() noexcept {
  count_ = 0;
  chain_count_ = 0;
  window_range_ = {};
}

bool FrameChain::append(Memory& memory, const Layout& layout, uint64_t top,
                        MemoryRange stack) noexcept {
  const size_t first = count_;
  const bool complete = top == 0 || append_chain({memory, layout, stack}, top);
  if (count_ == first || ++chain_count_ == 1 || !complete) return complete;
  if (layout.frame_model != FrameModel::kObjects) {
    interleave(first);
    return true;
  }
  // Without anchors, all that is known is that the main interpreter calls the others.
  if (chain_count_ > 2) count_ = 0;
  return count_ != 0;
}

// Interpreters may call one another in any order, which only their places on the C stack tell.
void FrameChain::interleave(size_t first_new) noexcept {
  RawFrame* place = frames_.data();
  for (RawFrame* next = place + first_new; next != frames_.data() + count_; ++next) {
    while (place != next && place->anchor <= next->anchor) ++place;
    std::rotate(place, next, next + 1);
  }
}

bool FrameChain::append_chain(const Source& source, uint64_t top) noexcept {
  const Layout& layout = source.layout;
  if (layout.frame_model == FrameModel::kObjects) return append_objects(source, top);
  if (layout.frame_model != FrameModel::kEntryFrames) return append_from_cframe(source, top);
  for (size_t calls = 0; top != 0; ++calls) {
    if (calls > kMaxFrames || !append_eval_call(source, top, 0)) return false;
  }
  return true;
}

bool FrameChain::append_objects(const Source& source, uint64_t frame) noexcept {
  const Layout& layout = source.layout;
  // A deep stack is mostly recursion, whose frames were allocated side by side.
  constexpr size_t kScatteredDepth = 128;
  while (frame != 0) {
    const std::byte* bytes =
        count_ < kScatteredDepth ? fetch_alone(source, frame) : fetch(source, frame);
    if (bytes == nullptr || count_ == kMaxFrames) return false;
    frames_[count_++] = {load<uint64_t>(bytes, layout.frame_code),
                         static_cast<uint64_t>(load<int32_t>(bytes, layout.frame_position)),
                         is_suspended(layout, bytes) ? kSuspended : 0,
                         0,
                         frame,
                         0};
    frame = load<uint64_t>(bytes, layout.frame_previous);
  }
  // throw() links such a generator to its caller only from 3.10, and then a moment late.
  return layout.minor == 8 || frames_[count_ - 1].anchor != kSuspended;
}

bool FrameChain::append_from_cframe(const Source& source, uint64_t address) noexcept {
  const auto read = [&](uint64_t at) {
    return source.memory.read<CFrame>(at + source.layout.cframe_frame);
  };
  std::optional<CFrame> cframe = read(address);
  for (size_t calls = 0; cframe && calls <= kMaxFrames; ++calls) {
    // The root cframe lies in the thread state. One on the stack has yet to be filled in.
    if (cframe->previous == 0) return address - source.stack.address >= source.stack.size;
    // A greenlet begins with a cframe that runs nothing.
    if (cframe->frame == 0 && calls != 0) return true;
    const std::optional<CFrame> outer = read(cframe->previous);
    if (!outer) return false;
    const size_t count_before = count_;
    if (!append_cframe(source, cframe->frame, outer->frame, address)) {
      if (calls != 0 || count_ == kMaxFrames) return false;
      // An eval call publishes its cframe before filling it in, so the top one may hold garbage.
      count_ = count_before;
    }
    address = cframe->previous;
    cframe = outer;
  }
  return false;
}

// In 3.11 the generators that throw() passes keep the entry flag of their last run.
bool FrameChain::append_cframe(const Source& source, uint64_t frame, uint64_t caller,
                               uint64_t cframe) noexcept {
  constexpr uint8_t kOwnedByGenerator = 1;
  const Layout& layout = source.layout;
  while (append_eval_call(source, frame, cframe)) {
    if (frame == caller) return true;
    if (layout.frame_model != FrameModel::kEntryFlag) return false;
    // The owner follows the flag.
    const std::byte* last = fetch(source, frames_[count_ - 1].address);
    if (last == nullptr || load<uint8_t>(last, layout.frame_entry + 1) != kOwnedByGenerator) {
      return false;
    }
  }
  return false;
}

// Appends the frames that one eval call runs, and moves `frame` to the one that made that call.
bool FrameChain::append_eval_call(const Source& source, uint64_t& frame, uint64_t anchor) noexcept {
  const Layout& layout = source.layout;
  const bool flagged = layout.frame_model == FrameModel::kEntryFlag;
  const size_t first = count_;
  while (const std::byte* bytes = count_ < kMaxFrames ? fetch(source, frame) : nullptr) {
    const uint64_t address = frame;
    const auto entry = load<uint8_t>(bytes, layout.frame_entry);
    frame = load<uint64_t>(bytes, layout.frame_previous);
    if (!flagged && entry >= kFirstNonPythonOwner) {
      for (size_t i = first; i < count_; ++i) frames_[i].anchor = address;
      return true;
    }
    frames_[count_++] = {
        load<uint64_t>(bytes, layout.frame_code) & ~Layout::kTagBits,
        load<uint64_t>(bytes, layout.frame_position),
        anchor,
        layout.frame_bytecode_index != 0 ? load<uint32_t>(bytes, layout.frame_bytecode_index) : 0,
        address,
        load<uint64_t>(bytes, layout.frame_locals) & ~Layout::kTagBits};
    if (flagged && entry != 0) return true;
  }
  return false;
}

const std::byte* FrameChain::fetch_alone(const Source& source, uint64_t frame) noexcept {
  return is_plausible(frame) &&
                 source.memory.read(frame, single_.data(), source.layout.frame_size())
             ? single_.data()
             : nullptr;
}

const std::byte* FrameChain::fetch(const Source& source, uint64_t frame) noexcept {
  if (!is_plausible(frame) || frame - source.stack.address < source.stack.size) {
    return fetch_alone(source, frame);
  }
  const size_t size = source.layout.frame_size();
  const uint64_t offset = frame - window_range_.address;
  if (offset > window_range_.size || offset + size > window_range_.size) {
    // In steps, so that the next sample is likely to ask for the same.
    constexpr uint64_t kStep = kPageSize / 4;
    const uint64_t end = frame % kPageSize + size;
    window_range_ = {frame - frame % kPageSize, end > kPageSize ? end : round_up(end, kStep)};
    if (!source.memory.read(window_range_.address, window_.data(), window_range_.size)) {
      window_range_ = {};
      return nullptr;
    }
  }
  return window_.data() + (frame - window_range_.address);
}

}  // namespace sprof::python
