#include "symbolizer/code_follower.h"

#include <deque>

#include "base/int_map.h"

namespace sprof::symbolizer {
namespace {

using Flow = Instruction::Flow;
using Move = Instruction::Move;
using Value = UnwindRule::Value;

// oneDNN unrolls some routines to hundreds of kilobytes, mostly of instructions that are no steps.
constexpr size_t kMaxInstructions = 200'000;
constexpr size_t kMaxSteps = 40'000;
constexpr int kMaxPaths = 16;
constexpr int kMaxNesting = 3;
constexpr Value kLostValue{0, Value::kLost};

Value in_register(size_t reg) { return {0, static_cast<uint8_t>(reg)}; }

Value make_value(uint8_t base, int64_t offset, bool indirect, int64_t addend) {
  const Value value{static_cast<int32_t>(offset), base, indirect, static_cast<int16_t>(addend)};
  return value.offset == offset && value.addend == addend ? value : kLostValue;
}

// Names a slot by the frame address where possible, as that does not move.
Value anchored(const Value& value, const Value& frame) {
  if (!value.indirect || frame.indirect || value.base != frame.base) return value;
  return make_value(Value::kFrameAddress, int64_t{value.offset} - frame.offset, true, value.addend);
}

// What `value`, in terms of the state after `move`, is in terms of the state before it.
Value before(const Move& move, const Value& value, const Value& frame) {
  if (move.kind == Move::Kind::kStore) {
    const Value slot{move.offset, move.base, true, value.addend};
    if (value != slot && value != anchored(slot, frame)) return value;
    return move.reg == Move::kNoRegister ? kLostValue : Value{value.addend, move.reg};
  }
  if (move.kind == Move::Kind::kNone || value.base != move.reg) return value;
  if (move.kind == Move::Kind::kCopy) {
    return make_value(move.base, int64_t{value.offset} + move.offset, value.indirect, value.addend);
  }
  return move.kind == Move::Kind::kLoad && !value.indirect
             ? make_value(move.base, move.offset, true, value.offset)
             : kLostValue;
}

// The rule before an instruction, given the one after it.
UnwindRule before(const Instruction& instruction, UnwindRule rule) {
  if (rule.kind != UnwindRule::Kind::kOrdinary) return {};
  Value& frame = rule.frame_address;
  if (instruction.overwrites(frame.base)) return {};
  for (size_t i = 0; i < rule.restored.size(); ++i) {
    Value& value = rule.restored[i];
    if (value.base == Value::kUnchanged) value = in_register(Registers::kRestored[i]);
    if (instruction.overwrites(value.base)) value = kLostValue;
  }
  for (auto move = instruction.moves.rbegin(); move != instruction.moves.rend(); ++move) {
    const Value frame_after = frame;
    frame = before(*move, frame, frame_after);
    for (Value& value : rule.restored) value = anchored(before(*move, value, frame_after), frame);
  }
  for (size_t i = 0; i < rule.restored.size(); ++i) {
    if (rule.restored[i] == in_register(Registers::kRestored[i])) rule.restored[i] = {};
  }
  static_assert(Registers::kRestored[0] == Registers::kPc);
  return frame.base == Value::kLost || rule.restored[0].base == Value::kLost ? UnwindRule{} : rule;
}

UnwindRule before_return(const Instruction& instruction) {
  UnwindRule rule = UnwindRule::at_entry();
  rule.frame_address.offset += instruction.released;
  rule.restored[0].offset -= instruction.released;
  return rule;
}

}  // namespace

// Looks for a path from one instruction to a return, or to code whose rule is known.
class CodeFollower::Search {
 public:
  Search(CodeFollower& follower, const CodeReader& code) : follower_(follower), code_(code) {}

  UnwindRule from(uint64_t pc) {
    pending_.push_back({pc, kNoStep});
    while (!pending_.empty() && paths_ < kMaxPaths && steps_.size() < kMaxSteps) {
      const Place place = pending_.front();
      pending_.pop_front();
      if (const std::optional<UnwindRule> rule = visit(place)) return *rule;
    }
    // Spares the next sample the same search. Where some path did end, others may still be good.
    if (paths_ != 0) steps_.resize(std::min<size_t>(steps_.size(), 1));
    for (const Step& step : steps_) follower_.remember(step.start, step.end, {});
    return {};
  }

 private:
  static constexpr uint32_t kNoStep = ~0U;

  struct Place {
    uint64_t address;
    uint32_t previous;
  };

  // A run of instructions of which only the last has an effect.
  struct Step {
    uint64_t start;
    uint64_t end;
    Instruction last;
    uint32_t previous;
  };

  std::optional<UnwindRule> visit(Place place) {
    if (code_(place.address).empty()) return std::nullopt;
    if (const UnwindRule* rule = follower_.known(place.address)) {
      if (rule->kind == UnwindRule::Kind::kUnknown && place.previous != kNoStep)
        return std::nullopt;
      return place.previous == kNoStep ? *rule : walk_back(place.previous, *rule);
    }
    if (!visited_.try_emplace(place.address).second) return std::nullopt;
    const auto index = static_cast<uint32_t>(steps_.size());
    const Step step = steps_.emplace_back(read_step(place));
    switch (step.last.flow) {
      case Flow::kBranch:
        pending_.push_front({step.end, index});
        [[fallthrough]];
      case Flow::kJump:
        pending_.push_front({step.last.target, index});
        break;
      case Flow::kNext:
        pending_.push_front({step.end, index});
        break;
      case Flow::kCall:
        // It may never return, so paths with fewer calls come first.
        pending_.push_back({step.end, index});
        break;
      case Flow::kReturn:
        return walk_back(index, before_return(step.last));
      default:
        break;
    }
    return std::nullopt;
  }

  Step read_step(Place place) {
    const auto next_known = follower_.ranges_.upper_bound(place.address);
    const uint64_t limit = next_known != follower_.ranges_.end() ? next_known->first : ~0ULL;
    Step step{place.address, place.address, {}, place.previous};
    do {
      step.last =
          ++instructions_ < kMaxInstructions ? decode(code_(step.end), step.end) : Instruction{};
      step.end += step.last.length;
    } while (!step.last.has_effect() && step.end < limit);
    return step;
  }

  // Nothing if the path does not give a rule all the way back.
  std::optional<UnwindRule> walk_back(uint32_t index, UnwindRule rule) {
    ++paths_;
    for (; index != kNoStep; index = steps_[index].previous) {
      const Step& step = steps_[index];
      if (step.last.flow == Flow::kCall &&
          !follower_.is_followed_by_its_caller(step.last.target, rule, code_)) {
        return std::nullopt;
      }
      rule = before(step.last, rule);
      if (rule.kind == UnwindRule::Kind::kUnknown) return std::nullopt;
      follower_.remember(step.start, step.end, rule);
    }
    return rule;
  }

  CodeFollower& follower_;
  const CodeReader& code_;
  std::deque<Place> pending_;
  std::vector<Step> steps_;
  IntMap<bool> visited_;
  size_t instructions_ = 0;
  int paths_ = 0;
};

UnwindRule CodeFollower::rule_at(uint64_t pc, bool after_call, const CodeReader& code) {
  const UnwindRule rule = find(pc, code);
  if (!after_call || !rule.has_empty_frame()) return rule;
  const Call call = call_ending_at(slice(code(pc - kLongestCall), 0, kLongestCall), pc);
  return is_followed_by_its_caller(call.target, rule, code) ? rule : UnwindRule{};
}

UnwindRule CodeFollower::find(uint64_t pc, const CodeReader& code) {
  if (const UnwindRule* rule = known(pc)) return *rule;
  if (nesting_ == kMaxNesting) return {};
  ++nesting_;
  const UnwindRule rule = Search(*this, code).from(pc);
  --nesting_;
  return rule;
}

// After a call that never returns comes the next function, whose frame is still empty. Hardly any
// code calls with an empty frame, so there the callee must be seen to return.
bool CodeFollower::is_followed_by_its_caller(uint64_t callee, const UnwindRule& after,
                                             const CodeReader& code) {
  if (!after.has_empty_frame()) return true;
  Instruction first = decode(code(callee), callee);
  if (!first.has_effect()) first = decode(code(callee + first.length), callee + first.length);
  const bool is_in_another_binary = first.slot != 0 && first.flow == Flow::kReturn;
  return !is_in_another_binary && find(callee, code).has_empty_frame();
}

const UnwindRule* CodeFollower::known(uint64_t address) const {
  auto range = ranges_.upper_bound(address);
  if (range == ranges_.begin()) return nullptr;
  --range;
  return address < range->second.end ? &range->second.rule : nullptr;
}

void CodeFollower::remember(uint64_t start, uint64_t end, const UnwindRule& rule) {
  if (start >= end || known(start) != nullptr) return;
  if (const auto next = ranges_.upper_bound(start); next != ranges_.end() && next->first <= end) {
    end = next->first;
    if (next->second.rule == rule) {
      end = next->second.end;
      ranges_.erase(next);
    }
  }
  if (auto previous = ranges_.upper_bound(start); previous != ranges_.begin()) {
    Range& range = (--previous)->second;
    if (range.end == start && range.rule == rule) {
      range.end = end;
      return;
    }
  }
  ranges_.emplace(start, Range{end, rule});
}

}  // namespace sprof::symbolizer
