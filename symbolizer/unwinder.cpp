#include "symbolizer/unwinder.h"

#include <algorithm>

namespace sprof::symbolizer {
namespace {

constexpr size_t kMaxFrames = 12'000;
// Bounds the work that guessing may spend on one stack.
constexpr int kMaxSteps = 60'000;
constexpr int kMaxNestedGuesses = 512;
constexpr uint64_t kScanSize = 32 * kKiB;
constexpr uint64_t kWord = sizeof(uint64_t);

struct Cursor {
  Registers registers;
  bool interrupted = false;  // The pc is the next instruction to run, not a return address.
};

// Follows unwind rules. Where there are none it guesses the caller, and keeps a guess only if the
// walk then reaches the root through nothing but real call sites.
class Walk {
 public:
  Walk(const AddressSpace& space, const StackCopy& stack, std::vector<NativeFrame>& frames)
      : space_(space), stack_(stack), frames_(frames) {}

  bool from(Cursor cursor) {
    while (frames_.size() < kMaxFrames && ++steps_ < kMaxSteps) {
      const UnwindRule rule = push_frame(cursor);
      if (rule.kind == UnwindRule::Kind::kRoot) return true;
      if (rule.kind == UnwindRule::Kind::kUnknown) return guess_caller(cursor);
      const std::optional<Cursor> caller =
          rule.kind == UnwindRule::Kind::kSignalFrame ? leave_signal(cursor) : step(cursor, rule);
      if (!caller || !is_believable(*caller)) {
        // Hand-written assembly may have wrong rules, and a blocked thread's rbp is not known.
        return guesses_ == 0 && guess_caller(cursor);
      }
      cursor = *caller;
    }
    return false;
  }

 private:
  [[nodiscard]] std::optional<uint64_t> word(uint64_t address) const {
    return try_load<uint64_t>(stack_.bytes, address - stack_.address);
  }

  UnwindRule push_frame(const Cursor& cursor) {
    const uint64_t address = cursor.registers.pc() - (cursor.interrupted ? 0 : 1);
    const Mapping* mapping = space_.find(address);
    const Site site = mapping != nullptr ? mapping->module->site(address - mapping->bias) : Site{};
    frames_.push_back({address, cursor.registers.sp(), mapping, site.function,
                       site.rule.frame_address.base == Registers::kFp});
    return site.rule;
  }

  [[nodiscard]] std::optional<uint64_t> evaluate(const UnwindRule::Value& value,
                                                 const Registers& registers,
                                                 uint64_t frame_address) const {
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
    if (!frame_address || *frame_address < cursor.registers.sp() + (cursor.interrupted ? 0 : 1)) {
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

  [[nodiscard]] bool is_believable(const Cursor& caller) const {
    const uint64_t pc = caller.registers.pc();
    const Mapping* mapping = space_.find(pc - 1);
    if (mapping == nullptr) {
      return pc - stack_.address >= stack_.bytes.size() && space_.is_generated_code &&
             space_.is_generated_code(pc);
    }
    Module& module = *mapping->module;
    if (!module.is_code(pc - 1 - mapping->bias)) return false;
    return guesses_ == 0 || caller.interrupted ||
           module.call_before(pc - mapping->bias).kind != Call::Kind::kNone ||
           module.site(pc - 1 - mapping->bias).rule.kind == UnwindRule::Kind::kSignalFrame;
  }

  // Whether the call before `return_address` can have led to `callee`. Most return addresses left
  // on the stack by earlier calls fail this.
  [[nodiscard]] bool may_have_called(uint64_t return_address, const NativeFrame& callee) const {
    constexpr uint64_t kLargestUnnamedFunction = 64 * kKiB;
    const Mapping* mapping = space_.find(return_address - 1);
    if (mapping == nullptr || !mapping->module->is_code(return_address - 1 - mapping->bias)) {
      return false;
    }
    const Call call = mapping->module->call_before(return_address - mapping->bias);
    if (call.kind != Call::Kind::kDirect) return call.kind == Call::Kind::kIndirect;
    if (callee.mapping == nullptr) return false;
    if (mapping->module->is_plt(call.target)) return true;
    if (callee.mapping != mapping) return false;
    return callee.function != 0
               ? call.target == callee.function
               : callee.address - mapping->bias - call.target < kLargestUnnamedFunction;
  }

  bool guess_caller(const Cursor& cursor) {
    if (guesses_ == kMaxNestedGuesses) return false;
    ++guesses_;
    const bool found = scan_for_caller(cursor);
    --guesses_;
    return found;
  }

  bool scan_for_caller(const Cursor& cursor) {
    const NativeFrame callee = frames_.back();
    const size_t depth = frames_.size();
    const uint64_t sp = cursor.registers.sp();
    const uint64_t fp = cursor.registers.fp();
    const bool has_frame_pointer = fp >= sp && word(fp) && word(fp + kWord);

    for (uint64_t slot = sp; slot - sp < kScanSize && steps_ < kMaxSteps; slot += kWord) {
      const auto candidate = word(slot);
      if (!candidate) break;
      if (guesses_ > 1) ++steps_;
      if (has_frame_pointer && slot == fp + kWord) {
        if (resume(cursor, slot, word(fp).value_or(0))) return true;
      } else if (may_have_called(*candidate, callee) &&
                 resume_with_any_frame_pointer(cursor, slot)) {
        if (!has_frame_pointer || !runs_through_own_frame(depth, fp)) return true;
        frames_.resize(depth);
      }
    }
    return has_frame_pointer && fp + kWord - sp >= kScanSize &&
           resume(cursor, fp + kWord, word(fp).value_or(0));
  }

  // If rbp heads a frame that no guessed function claims, that frame is the callee's own, and the
  // guess began among its dead locals.
  [[nodiscard]] bool runs_through_own_frame(size_t depth, uint64_t fp) const {
    for (size_t i = depth + 1; i < frames_.size(); ++i) {
      if (frames_[i].sp == fp + 2 * kWord) {
        const NativeFrame& owner = frames_[i - 1];
        return owner.mapping != nullptr && !owner.uses_frame_pointer && !was_pushed(fp, depth);
      }
    }
    return false;
  }

  // A callee that saved rbp below its return address and still has that value did not make it.
  [[nodiscard]] bool was_pushed(uint64_t fp, size_t depth) const {
    for (uint64_t i = 2; i <= Registers::kRestored.size(); ++i) {
      const uint64_t slot = frames_[depth].sp - i * kWord;
      if (slot >= frames_[depth - 1].sp && word(slot) == fp) return true;
    }
    return false;
  }

  // The callee may have overwritten rbp. Its caller's is then among the first words it pushed.
  bool resume_with_any_frame_pointer(const Cursor& cursor, uint64_t slot) {
    if (resume(cursor, slot, cursor.registers.fp())) return true;
    for (uint64_t i = 1; i <= Registers::kRestored.size() + 1; ++i) {
      const uint64_t saved = word(slot - i * kWord).value_or(0);
      if (saved > slot && word(saved) && saved != cursor.registers.fp() &&
          resume(cursor, slot, saved)) {
        return true;
      }
    }
    return false;
  }

  // Tries the word at `slot` as the return address.
  bool resume(const Cursor& cursor, uint64_t slot, uint64_t fp) {
    Cursor caller{cursor.registers};
    caller.registers.values[Registers::kPc] = word(slot).value_or(0);
    caller.registers.values[Registers::kSp] = slot + kWord;
    caller.registers.values[Registers::kFp] = fp;
    const size_t depth = frames_.size();
    if (is_believable(caller) && from(caller)) return true;
    frames_.resize(depth);
    return false;
  }

  const AddressSpace& space_;
  const StackCopy& stack_;
  std::vector<NativeFrame>& frames_;
  int steps_ = 0;
  int guesses_ = 0;
};

}  // namespace

bool unwind(const AddressSpace& space, const Registers& registers, const StackCopy& stack,
            std::vector<NativeFrame>& frames) {
  frames.clear();
  return Walk(space, stack, frames).from({registers, true});
}

}  // namespace sprof::symbolizer
