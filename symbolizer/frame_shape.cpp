#include "symbolizer/frame_shape.h"

#include <deque>

#include "base/int_map.h"

namespace sprof::symbolizer {
namespace {

using Flow = Instruction::Flow;
using Move = Instruction::Move;

constexpr size_t kMaxInstructions = 30'000;
// What a case of a switch may have pushed as arguments.
constexpr int64_t kArgumentSlack = 64;

void move_stack_pointer(const Move& move, FrameShape& shape) {
  if (move.kind == Move::Kind::kAlign) {
    shape.slack += move.offset - 8;
  } else if (move.kind == Move::Kind::kCopy && move.base == Registers::kSp) {
    shape.sp_depth -= move.offset;
  } else if (move.kind == Move::Kind::kCopy && move.base == Registers::kFp && shape.fp_depth != 0) {
    shape.sp_depth = shape.fp_depth - move.offset;
    shape.slack = 0;
  } else {
    shape.is_unbounded = true;
  }
}

void apply(const Instruction& instruction, FrameShape& shape) {
  shape.is_unbounded |= instruction.overwrites(Registers::kSp);
  if (instruction.overwrites(Registers::kFp)) shape.fp_depth = 0;
  for (const Move& move : instruction.moves) {
    if (move.kind == Move::Kind::kNone || move.kind == Move::Kind::kStore) continue;
    if (move.reg == Registers::kSp) move_stack_pointer(move, shape);
    if (move.reg != Registers::kFp) continue;
    const bool is_set = move.kind == Move::Kind::kCopy && move.base == Registers::kSp;
    shape.fp_depth = is_set ? shape.sp_depth - move.offset : 0;
    if (is_set) shape.is_realigned |= std::exchange(shape.slack, 0) != 0;
  }
}

}  // namespace

UnwindRule FrameShape::rule() const {
  using Value = UnwindRule::Value;
  constexpr int64_t kUsualFpDepth = 16;
  const bool has_frame_pointer = fp_depth == kUsualFpDepth;
  if (is_realigned || (!has_frame_pointer && (is_unbounded || slack != 0))) return {};
  UnwindRule rule = UnwindRule::at_entry();
  if (sp_depth == rule.frame_address.offset) return rule;
  std::fill(rule.restored.begin() + 1, rule.restored.end(), Value{0, Value::kLost});
  rule.frame_address.offset = static_cast<int32_t>(sp_depth);
  if (has_frame_pointer) {
    static_assert(Registers::kRestored[1] == Registers::kFp);
    rule.frame_address = {kUsualFpDepth, Registers::kFp};
    rule.restored[1] = {-kUsualFpDepth, Value::kFrameAddress, true};
  }
  return rule;
}

std::optional<FrameShape> find_frame_shape(ElfAddress start, ElfAddress address,
                                           const CodeReader& code,
                                           const std::function<bool(ElfAddress)>& begins_code) {
  std::optional<FrameShape> found;
  std::optional<FrameShape> at_switch;
  // All of the function is read, since a path that is not the first may allocate.
  bool is_unbounded = false;
  IntMap<int64_t> depths;
  std::deque<std::pair<uint64_t, FrameShape>> pending = {{start.value, {}}};
  while (!pending.empty()) {
    if (depths.size() == kMaxInstructions) return std::nullopt;
    auto [here, shape] = pending.front();
    pending.pop_front();
    if (!depths.try_emplace(here, shape.sp_depth).second) continue;
    const Instruction instruction = decode(code(here), here);
    const uint64_t next = here + instruction.length;
    if (here <= address.value && address.value < next) found = shape;
    apply(instruction, shape);
    is_unbounded |= shape.is_unbounded;

    const Flow flow = instruction.flow;
    const bool is_empty = shape.sp_depth == FrameShape{}.sp_depth;
    if (flow == Flow::kComputedJump && !is_empty) at_switch = shape;
    if (flow == Flow::kJump || flow == Flow::kBranch) {
      // A loop that probes a large frame moves the stack pointer on each turn.
      const auto earlier = depths.find(instruction.target);
      is_unbounded |=
          instruction.target <= here && earlier != depths.end() && earlier->second < shape.sp_depth;
      const bool is_tail_call = is_empty && begins_code(ElfAddress(instruction.target));
      if (!is_tail_call) pending.emplace_front(instruction.target, shape);
    }
    if (begins_code(ElfAddress(next))) continue;
    if (flow == Flow::kNext || flow == Flow::kBranch) pending.emplace_front(next, shape);
    // A call may never return, so paths with fewer calls come first.
    if (flow == Flow::kCall) pending.emplace_back(next, shape);
  }
  if (!found && at_switch) {
    found = at_switch;
    found->slack += kArgumentSlack;
  }
  if (found) found->is_unbounded = is_unbounded;
  return found;
}

}  // namespace sprof::symbolizer
