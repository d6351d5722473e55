#include "symbolizer/unwinder.h"

#include <algorithm>

namespace sprof::symbolizer {
namespace {

constexpr size_t kMaxFrames = 12'000;
// Bound the work that looking for rbp may spend on one stack.
constexpr int kMaxSteps = 60'000;
constexpr int kMaxNestedSearches = 16;
constexpr uint64_t kLargestAllocation = 128 * kKiB;
constexpr uint64_t kWord = sizeof(uint64_t);

struct Cursor {
  Registers registers;
  bool interrupted = false;  // The pc is the next instruction to run, not a return address.

  [[nodiscard]] RuntimeAddress pc() const { return RuntimeAddress(registers.pc()); }
};

// A frame, and what is known of the code that it is in.
struct Place {
  Cursor cursor;
  NativeFrame frame;
  Site site{};
  bool is_code = false;

  [[nodiscard]] bool has_file() const { return frame.mapping != nullptr && binary().has_file(); }
  [[nodiscard]] Binary& binary() const { return *frame.mapping->binary; }
  [[nodiscard]] ElfAddress elf_pc() const { return frame.mapping->bias.to_elf(cursor.pc()); }
};

// Goes from frame to frame by rules: those of the tables, or else those that the code implies. A
// word is never taken for a return address merely because it looks like one, as the stack is full
// of those that earlier calls left behind.
class Walk {
 public:
  Walk(const AddressSpace& space, const StackCopy& stack, uint64_t first_sp,
       std::vector<NativeFrame>& frames)
      : space_(space), stack_(stack), first_sp_(first_sp), frames_(frames) {}

  bool from(Place place) {
    while (frames_.size() < kMaxFrames && ++steps_ < kMaxSteps) {
      frames_.push_back(place.frame);
      const UnwindRule& listed = place.site.rule;
      if (listed.kind == UnwindRule::Kind::kRoot) return true;
      if (!place.is_code) return false;
      const bool is_listed = listed.kind != UnwindRule::Kind::kUnknown;
      const UnwindRule rule = is_listed ? listed : follow_code(place);
      if (rule.frame_address.base == Registers::kFp && place.cursor.registers.fp() == 0) {
        const std::optional<FrameShape> shape = shape_of(place);
        if (!shape || shape->is_unbounded || shape->slack != 0) return search(place, rule, shape);
        place.cursor.registers.values[Registers::kFp] = lowest_frame_pointer(place, shape);
      }
      std::optional<Place> caller = caller_of(place.cursor, rule);
      // The tables of hand-written assembly may be wrong in places.
      if (!caller && is_listed && place.cursor.interrupted) {
        caller = caller_of(place.cursor, follow_code(place));
      }
      if (!caller) return false;
      place = *caller;
    }
    return false;
  }

  [[nodiscard]] Place locate(const Cursor& cursor) const {
    const RuntimeAddress address = cursor.pc() - (cursor.interrupted ? 0 : 1);
    const Mapping* mapping = space_.find(address);
    Place place{cursor, {address, depth_of(cursor), mapping}};
    if (mapping != nullptr) {
      place.is_code = mapping->binary->is_code(place.frame.elf_address());
      if (place.is_code) place.site = mapping->binary->site(place.frame.elf_address());
      place.frame.function = place.site.function;
    } else {
      place.is_code = address.value - stack_.address >= stack_.bytes.size() &&
                      space_.is_generated_code && space_.is_generated_code(address);
    }
    if (place.is_code && !place.has_file() && !cursor.interrupted && space_.live_code) {
      place.site.call = space_.live_code->call_before(cursor.pc());
    }
    return place;
  }

 private:
  [[nodiscard]] std::optional<uint64_t> word(uint64_t address) const {
    const auto borrowed = try_load<uint64_t>(stack_.borrowed, address - first_sp_);
    return borrowed ? borrowed : try_load<uint64_t>(stack_.bytes, address - stack_.address);
  }

  // The stack pointer. A frame on borrowed memory counts as lying below all others.
  [[nodiscard]] uint64_t depth_of(const Cursor& cursor) const {
    const uint64_t sp = cursor.registers.sp();
    return sp - first_sp_ < stack_.borrowed.size() ? stack_.address : sp;
  }

  [[nodiscard]] UnwindRule follow_code(const Place& place) const {
    const bool after_call = !place.cursor.interrupted;
    if (place.has_file()) return place.binary().follow_code(place.elf_pc(), after_call);
    return space_.live_code ? space_.live_code->rule_at(place.cursor.pc(), after_call)
                            : UnwindRule{};
  }

  [[nodiscard]] std::optional<Place> caller_of(const Cursor& cursor, const UnwindRule& rule) const {
    if (rule.kind == UnwindRule::Kind::kUnknown) return std::nullopt;
    const std::optional<Cursor> next =
        rule.kind == UnwindRule::Kind::kSignalFrame ? leave_signal(cursor) : step(cursor, rule);
    if (!next) return std::nullopt;
    const Place caller = locate(*next);
    const bool was_calling = next->interrupted || caller.site.call != Call::Kind::kNone ||
                             caller.site.rule.kind == UnwindRule::Kind::kSignalFrame;
    return caller.is_code && was_calling ? std::optional(caller) : std::nullopt;
  }

  [[nodiscard]] std::optional<uint64_t> evaluate(const UnwindRule::Value& value,
                                                 const Registers& registers,
                                                 uint64_t frame_address) const {
    if (value.base == UnwindRule::Value::kLost) return 0;
    const uint64_t base = value.base == UnwindRule::Value::kFrameAddress
                              ? frame_address
                              : registers.values[value.base];
    if (!value.indirect) return base + value.offset;
    const auto loaded = word(base + value.offset);
    return loaded ? std::optional(*loaded + value.addend) : std::nullopt;
  }

  [[nodiscard]] std::optional<Cursor> step(const Cursor& cursor, const UnwindRule& rule) const {
    const auto frame_address = evaluate(rule.frame_address, cursor.registers, 0);
    // Only an interrupted function can have taken its return address off the stack, as vfork does.
    if (!frame_address || *frame_address < depth_of(cursor) + (cursor.interrupted ? 0 : 1)) {
      return std::nullopt;
    }
    Cursor caller{cursor.registers};
    caller.registers.values[Registers::kSp] = *frame_address;
    for (size_t i = 0; i < rule.restored.size(); ++i) {
      if (rule.restored[i].base == UnwindRule::Value::kUnchanged) continue;
      // In an epilogue a slot may lie below the copy. Its register is then restored already.
      if (const auto value = evaluate(rule.restored[i], cursor.registers, *frame_address)) {
        caller.registers.values[Registers::kRestored[i]] = *value;
      } else if (Registers::kRestored[i] == Registers::kPc) {
        return std::nullopt;
      }
    }
    return caller;
  }

  [[nodiscard]] std::optional<Cursor> leave_signal(const Cursor& cursor) const {
    const auto context = try_load<mcontext_t>(
        stack_.bytes, cursor.registers.sp() + offsetof(ucontext_t, uc_mcontext) - stack_.address);
    return context ? std::optional(Cursor{Registers::from_context(*context), true}) : std::nullopt;
  }

  // Nothing unless the function's own code has pointed rbp into its frame.
  [[nodiscard]] static std::optional<FrameShape> shape_of(const Place& place) {
    if (!place.has_file()) return std::nullopt;
    const auto shape = place.binary().frame_shape(place.elf_pc(), !place.cursor.interrupted);
    return shape && shape->fp_depth != 0 ? shape : std::nullopt;
  }

  [[nodiscard]] static uint64_t lowest_frame_pointer(const Place& place,
                                                     const std::optional<FrameShape>& shape) {
    return place.frame.sp + (shape ? std::max<int64_t>(shape->sp_depth - shape->fp_depth, 0) : 0);
  }

  // Where the call before `caller` goes; zero if a register decides it.
  [[nodiscard]] RuntimeAddress called_by(const Place& caller) const {
    if (!caller.has_file()) return {};
    const LoadBias bias = caller.frame.mapping->bias;
    if (const ElfAddress slot = caller.binary().call_slot(caller.elf_pc())) {
      return RuntimeAddress(space_.live_code ? space_.live_code->word(bias.to_runtime(slot)) : 0);
    }
    return caller.site.call == Call::Kind::kDirect ? bias.to_runtime(caller.site.callee)
                                                   : RuntimeAddress();
  }

  // Whether the code at `target` is the callee's function, or one that ends by jumping to it.
  [[nodiscard]] bool leads_to(RuntimeAddress target, const NativeFrame& callee) const {
    if (callee.mapping == nullptr || !callee.function) return false;
    if (target == callee.mapping->bias.to_runtime(callee.function)) return true;
    return space_.find(target) == callee.mapping &&
           callee.mapping->binary->jumps_to(callee.mapping->bias.to_elf(target), callee.function);
  }

  // A blocked thread's rbp is not known, and this frame's size is not fixed. Where the code leaves
  // a few choices, exactly one that is not refuted must reach the root. Where it leaves any, the
  // caller must be seen to call this very function, and its own caller must not be seen to call
  // another.
  bool search(const Place& place, const UnwindRule& rule, const std::optional<FrameShape>& shape) {
    if (searches_ == kMaxNestedSearches) return false;
    ++searches_;
    const bool is_bounded = shape && !shape->is_unbounded;
    const uint64_t lowest = lowest_frame_pointer(place, shape);
    const uint64_t span = is_bounded ? static_cast<uint64_t>(shape->slack) : kLargestAllocation;
    const size_t depth = frames_.size();
    std::vector<NativeFrame> found;
    int count = 0;
    Cursor cursor = place.cursor;
    for (uint64_t fp = lowest; fp - lowest <= span && word(fp) && ++steps_ < kMaxSteps;
         fp += kWord) {
      cursor.registers.values[Registers::kFp] = fp;
      const std::optional<Cursor> next = step(cursor, rule);
      // Any other word would set off a look at the process's binaries.
      if (!next || (!is_bounded && space_.find(next->pc()) == nullptr)) continue;
      const std::optional<Place> caller = caller_of(cursor, rule);
      if (!caller) continue;
      if (is_bounded ? is_refuted(*caller, place.frame) : !is_proved(*caller, place.frame))
        continue;
      if (from(*caller)) {
        ++count;
        found.assign(frames_.begin() + static_cast<ptrdiff_t>(depth), frames_.end());
      }
      frames_.resize(depth);
      if (count == (is_bounded ? 2 : 1)) break;
    }
    --searches_;
    if (count != 1 || steps_ >= kMaxSteps) return false;
    frames_.insert(frames_.end(), found.begin(), found.end());
    return true;
  }

  // Whether the call goes to another function, which cannot have passed it on.
  [[nodiscard]] bool is_refuted(const Place& caller, const NativeFrame& callee) const {
    const RuntimeAddress target = called_by(caller);
    const Mapping* mapping = space_.find(target);
    return mapping != nullptr && !leads_to(target, callee) &&
           mapping->binary->only_returns(mapping->bias.to_elf(target));
  }

  [[nodiscard]] bool is_proved(const Place& caller, const NativeFrame& callee) const {
    if (!leads_to(called_by(caller), callee)) return false;
    const std::optional<Place> outer = caller_of(caller.cursor, caller.site.rule);
    const RuntimeAddress target = outer ? called_by(*outer) : RuntimeAddress();
    return !target || leads_to(target, caller.frame);
  }

  const AddressSpace& space_;
  const StackCopy& stack_;
  uint64_t first_sp_;
  std::vector<NativeFrame>& frames_;
  int steps_ = 0;
  int searches_ = 0;
};

}  // namespace

bool unwind(const AddressSpace& space, const Registers& registers, const StackCopy& stack,
            std::vector<NativeFrame>& frames) {
  frames.clear();
  if (space.live_code) space.live_code->look_afresh();
  Walk walk(space, stack, registers.sp(), frames);
  return walk.from(walk.locate({registers, true}));
}

}  // namespace sprof::symbolizer
