#include "symbolizer/unwind_rules.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdlib>
#include <optional>

namespace sprof::symbolizer {
namespace {

using Value = UnwindRule::Value;

// Evaluates a DWARF expression as far as it can be without registers or memory. The address of
// the instruction is known, which settles the arithmetic in a PLT's rules.
class Reducer {
 public:
  explicit Reducer(ElfAddress address) : address_(address) {}

  // Nothing if the result has no form that a Value can hold.
  std::optional<Value> reduce(std::span<const Dwarf_Op> operations) {
    for (const Dwarf_Op& operation : operations) {
      if (!apply(operation)) return std::nullopt;
    }
    if (terms_.empty() || terms_.back().base == kConstant) return std::nullopt;
    const Term& term = terms_.back();
    const Value value{static_cast<int32_t>(term.offset), term.base, term.indirect,
                      static_cast<int16_t>(term.addend)};
    if (value.offset != term.offset || value.addend != term.addend) return std::nullopt;
    return value;
  }

 private:
  static constexpr uint8_t kConstant = Value::kUnchanged;

  struct Term {
    uint8_t base = kConstant;
    int64_t offset = 0;
    bool indirect = false;
    int64_t addend = 0;
  };

  bool apply(const Dwarf_Op& operation) {
    const uint8_t atom = operation.atom;
    const auto number = static_cast<int64_t>(operation.number);
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) return push({kConstant, atom - DW_OP_lit0});
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts) return push({kConstant, number});
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
      return push_register(atom - DW_OP_breg0, number);
    switch (atom) {
      case DW_OP_bregx:
        return push_register(operation.number, static_cast<int64_t>(operation.number2));
      case DW_OP_regx:
        return push_register(operation.number, 0);
      case DW_OP_call_frame_cfa:
        return push({Value::kFrameAddress});
      case DW_OP_stack_value:
        return true;
      case DW_OP_plus_uconst:
        return push({kConstant, number}) && combine(DW_OP_plus);
      case DW_OP_deref:
        return !terms_.empty() && !std::exchange(terms_.back().indirect, true);
      default:
        return combine(atom);
    }
  }

  bool push(Term term) {
    terms_.push_back(term);
    return true;
  }

  bool push_register(uint64_t number, int64_t offset) {
    if (number == Registers::kPc)
      return push({kConstant, static_cast<int64_t>(address_.value) + offset});
    return number < Registers::kCount && push({static_cast<uint8_t>(number), offset});
  }

  bool combine(uint8_t atom) {
    if (terms_.size() < 2 || terms_.back().base != kConstant) return false;
    const int64_t right = terms_.back().offset;
    terms_.pop_back();
    Term& left = terms_.back();
    if (atom == DW_OP_plus || atom == DW_OP_minus) {
      (left.indirect ? left.addend : left.offset) += atom == DW_OP_plus ? right : -right;
      return true;
    }
    if (left.base != kConstant) return false;
    if (atom == DW_OP_and) {
      left.offset &= right;
    } else if (atom == DW_OP_ge) {
      left.offset = left.offset >= right ? 1 : 0;
    } else if (atom == DW_OP_shl) {
      left.offset <<= right & 63;
    } else {
      return false;
    }
    return true;
  }

  ElfAddress address_;
  std::vector<Term> terms_;
};

UnwindRule reduce_frame(Dwarf_Frame* frame, ElfAddress address) {
  bool is_signal_frame = false;
  dwarf_frame_info(frame, nullptr, nullptr, &is_signal_frame);
  UnwindRule rule;
  if (is_signal_frame) {
    rule.kind = UnwindRule::Kind::kSignalFrame;
    return rule;
  }

  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_frame_cfa(frame, &operations, &count) != 0) return {};
  const auto frame_address = Reducer(address).reduce({operations, count});
  if (!frame_address || frame_address->base == Value::kFrameAddress) return {};
  rule.frame_address = *frame_address;

  for (size_t i = 0; i < Registers::kRestored.size(); ++i) {
    const bool is_return_address = Registers::kRestored[i] == Registers::kPc;
    Dwarf_Op storage[3];
    if (dwarf_frame_register(frame, static_cast<int>(Registers::kRestored[i]), storage, &operations,
                             &count) != 0) {
      return {};
    }
    if (count == 0 && is_return_address) {
      rule.kind = UnwindRule::Kind::kRoot;
      return rule;
    }
    std::optional<Value> value = Reducer(address).reduce({operations, count});
    // libdw gives a location, unless the expression says that it is the value itself.
    if (value && operations[count - 1].atom != DW_OP_stack_value &&
        operations[count - 1].atom != DW_OP_regx && std::exchange(value->indirect, true)) {
      value.reset();
    }
    if (!value && is_return_address) return {};
    rule.restored[i] = value.value_or(Value{});
  }
  rule.kind = UnwindRule::Kind::kOrdinary;
  return rule;
}

UnwindRule look_up(Dwarf_CFI* table, ElfAddress address) {
  Dwarf_Frame* frame = nullptr;
  if (table == nullptr || dwarf_cfi_addrframe(table, address.value, &frame) != 0) return {};
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, std::free);
  return reduce_frame(frame, address);
}

}  // namespace

UnwindRules::UnwindRules(const ElfFile& file)
    : file_(file), eh_frame_(dwarf_getcfi_elf(file.handle())) {}

UnwindRules::~UnwindRules() {
  dwarf_cfi_end(eh_frame_);
  dwarf_end(dwarf_);
}

UnwindRule UnwindRules::at(ElfAddress address) {
  const UnwindRule rule = look_up(eh_frame_, address);
  if (rule.kind != UnwindRule::Kind::kUnknown) return rule;
  // libdw would inflate all compressed debug sections, whatever their size.
  const Elf64_Shdr* section =
      std::exchange(tried_dwarf_, true) ? nullptr : file_.section(".debug_frame");
  if (section != nullptr && (section->sh_flags & SHF_COMPRESSED) == 0) {
    dwarf_ = dwarf_begin_elf(file_.handle(), DWARF_C_READ, nullptr);
  }
  return look_up(dwarf_getcfi(dwarf_), address);
}

}  // namespace sprof::symbolizer
