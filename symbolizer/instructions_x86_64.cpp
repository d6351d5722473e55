#include "symbolizer/instructions_x86_64.h"

#include <Zydis/Zydis.h>

#include "base/registers.h"

namespace sprof::symbolizer {
namespace {

using Flow = Instruction::Flow;
using Move = Instruction::Move;
using Operands = std::span<const ZydisDecodedOperand>;

constexpr uint8_t kSp = Registers::kSp;
constexpr uint8_t kFp = Registers::kFp;
constexpr uint16_t kLostInCall = 0b0000'1111'0011'0111;

// Ubuntu 22.04 has Zydis 3, which keeps the operands inside the instruction.
#ifdef ZYDIS_MAX_OPERAND_COUNT_VISIBLE
constexpr auto kWidth = ZYDIS_STACK_WIDTH_64;

bool read(const ZydisDecoder& decoder, Bytes code, ZydisDecodedInstruction& out) {
  return ZYAN_SUCCESS(
      ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(), code.size(), &out));
}

struct Decoded : ZydisDecodedInstruction {
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

bool read(const ZydisDecoder& decoder, Bytes code, Decoded& out) {
  return ZYAN_SUCCESS(
      ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &out, out.operands));
}
#else
constexpr auto kWidth = ZYDIS_ADDRESS_WIDTH_64;
using Decoded = ZydisDecodedInstruction;

bool read(const ZydisDecoder& decoder, Bytes code, Decoded& out) {
  return ZYAN_SUCCESS(ZydisDecoderDecodeBuffer(&decoder, code.data(), code.size(), &out));
}
#endif

// A minimal one is quicker, and gives only the mnemonic, the length and the raw fields.
ZydisDecoder make_decoder(bool is_minimal) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, kWidth);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, is_minimal ? ZYAN_TRUE : ZYAN_FALSE);
  return decoder;
}

// The addresses that instructions refer to, given each one's distance from its own end.
template <typename Distance>
std::vector<ElfAddress> list_references(Bytes code, ElfAddress start, Distance distance_of) {
  const ZydisDecoder decoder = make_decoder(true);
  std::vector<ElfAddress> found;
  for (size_t at = 0; at < code.size();) {
    ZydisDecodedInstruction instruction;
    const bool is_valid = read(decoder, code.subspan(at), instruction);
    at += is_valid ? instruction.length : 1;
    if (!is_valid) continue;
    if (const std::optional<int64_t> distance = distance_of(instruction))
      found.push_back(start + at + *distance);
  }
  return found;
}

std::optional<uint8_t> dwarf_number(ZydisRegister reg) {
  constexpr std::array<uint8_t, 16> kNumbers = {0, 2, 1,  3,  7,  6,  4,  5,
                                                8, 9, 10, 11, 12, 13, 14, 15};
  if (reg < ZYDIS_REGISTER_RAX || reg > ZYDIS_REGISTER_R15) return std::nullopt;
  return kNumbers[reg - ZYDIS_REGISTER_RAX];
}

std::optional<uint8_t> whole_register(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? dwarf_number(operand.reg.value)
                                                     : std::nullopt;
}

// The register of a plain `[base + offset]`.
std::optional<uint8_t> memory_base(const ZydisDecodedOperand& operand) {
  const bool is_plain =
      operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.index == ZYDIS_REGISTER_NONE &&
      operand.mem.segment != ZYDIS_REGISTER_FS && operand.mem.segment != ZYDIS_REGISTER_GS;
  return is_plain ? dwarf_number(operand.mem.base) : std::nullopt;
}

Move between_operands(ZydisMnemonic mnemonic, const ZydisDecodedOperand& to,
                      const ZydisDecodedOperand& from) {
  const auto offset = [](const ZydisDecodedOperand& operand) {
    return static_cast<int32_t>(operand.mem.disp.value);
  };
  const auto reg = whole_register(to);
  const auto source = whole_register(from);
  if (const auto base = memory_base(to); base && source && mnemonic == ZYDIS_MNEMONIC_MOV) {
    return {Move::Kind::kStore, *source, *base, offset(to)};
  }
  if (!reg) return {};
  if (const auto base = memory_base(from)) {
    if (mnemonic == ZYDIS_MNEMONIC_MOV) return {Move::Kind::kLoad, *reg, *base, offset(from)};
    if (mnemonic == ZYDIS_MNEMONIC_LEA) return {Move::Kind::kCopy, *reg, *base, offset(from)};
  }
  if (source && mnemonic == ZYDIS_MNEMONIC_MOV) return {Move::Kind::kCopy, *reg, *source};
  if (from.type != ZYDIS_OPERAND_TYPE_IMMEDIATE) return {};
  const auto number = static_cast<int32_t>(from.imm.value.s);
  if (number == INT32_MIN) return {};
  if (mnemonic == ZYDIS_MNEMONIC_ADD) return {Move::Kind::kCopy, *reg, *reg, number};
  if (mnemonic == ZYDIS_MNEMONIC_SUB) return {Move::Kind::kCopy, *reg, *reg, -number};
  if (mnemonic == ZYDIS_MNEMONIC_AND && number < 0)
    return {Move::Kind::kAlign, *reg, *reg, -number};
  return {};
}

std::array<Move, 2> moves_of(const Decoded& decoded) {
  if (decoded.operand_width != 64) return {};
  const auto first =
      decoded.operand_count != 0 ? whole_register(decoded.operands[0]) : std::nullopt;
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
      return {Move{Move::Kind::kStore, first.value_or(Move::kNoRegister), kSp, -8},
              Move{Move::Kind::kCopy, kSp, kSp, -8}};
    case ZYDIS_MNEMONIC_PUSHFQ:
      return {Move{Move::Kind::kCopy, kSp, kSp, -8}};
    case ZYDIS_MNEMONIC_POP:
      if (!first) return {Move{Move::Kind::kCopy, kSp, kSp, 8}};
      return {Move{Move::Kind::kCopy, kSp, kSp, 8}, Move{Move::Kind::kLoad, *first, kSp, -8}};
    case ZYDIS_MNEMONIC_POPFQ:
      return {Move{Move::Kind::kCopy, kSp, kSp, 8}};
    case ZYDIS_MNEMONIC_LEAVE:
      return {Move{Move::Kind::kCopy, kSp, kFp, 8}, Move{Move::Kind::kLoad, kFp, kSp, -8}};
    default:
      if (decoded.operand_count < 2) return {};
      return {between_operands(decoded.mnemonic, decoded.operands[0], decoded.operands[1])};
  }
}

uint16_t written_registers(Operands operands) {
  uint16_t written = 0;
  for (const ZydisDecodedOperand& operand : operands) {
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER ||
        (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) {
      continue;
    }
    if (const auto reg = dwarf_number(
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value))) {
      written |= 1U << *reg;
    }
  }
  return written;
}

void find_target(const ZydisDecodedOperand& operand, uint64_t next, Instruction& instruction) {
  if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) instruction.target = next + operand.imm.value.u;
  if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == ZYDIS_REGISTER_RIP) {
    instruction.slot = next + static_cast<uint64_t>(operand.mem.disp.value);
  }
}

bool is_trap(ZydisMnemonic mnemonic) {
  return mnemonic == ZYDIS_MNEMONIC_INT3 || mnemonic == ZYDIS_MNEMONIC_HLT ||
         mnemonic == ZYDIS_MNEMONIC_UD0 || mnemonic == ZYDIS_MNEMONIC_UD1 ||
         mnemonic == ZYDIS_MNEMONIC_UD2;
}

}  // namespace

Instruction decode(Bytes code, uint64_t address) {
  Decoded decoded;
  // Zeros make an instruction, but what they mean is that the code has ended.
  if (code.empty() || try_load<uint16_t>(code) == 0 || !read(make_decoder(false), code, decoded) ||
      is_trap(decoded.mnemonic)) {
    return {};
  }
  Instruction instruction{Flow::kNext, decoded.length};
  const uint64_t next = address + decoded.length;
  switch (decoded.meta.category) {
    case ZYDIS_CATEGORY_CALL:
      find_target(decoded.operands[0], next, instruction);
      instruction.flow = Flow::kCall;
      instruction.overwritten = kLostInCall;
      break;
    case ZYDIS_CATEGORY_RET:
      if (decoded.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        instruction.released = static_cast<uint16_t>(decoded.operands[0].imm.value.u);
      }
      instruction.flow = decoded.mnemonic == ZYDIS_MNEMONIC_RET ? Flow::kReturn : Flow::kStop;
      break;
    case ZYDIS_CATEGORY_UNCOND_BR:
      find_target(decoded.operands[0], next, instruction);
      instruction.flow = instruction.slot != 0 ? Flow::kReturn : Flow::kComputedJump;
      if (instruction.target != 0) instruction.flow = Flow::kJump;
      break;
    case ZYDIS_CATEGORY_COND_BR:
      if (decoded.operand_count != 0) find_target(decoded.operands[0], next, instruction);
      if (instruction.target != 0) instruction.flow = Flow::kBranch;
      break;
    default:
      instruction.moves = moves_of(decoded);
      if (instruction.moves[0].kind == Move::Kind::kNone) {
        instruction.overwritten = written_registers({decoded.operands, decoded.operand_count});
      }
  }
  return instruction;
}

Call call_ending_at(Bytes code, uint64_t return_address) {
  constexpr uint8_t kNearCall = 2;  // In the ModRM byte of an indirect one.
  const ZydisDecoder decoder = make_decoder(true);
  // A direct call comes first, as its distance may end in the bytes of a shorter one.
  for (const size_t length : {5, 2, 3, 4, 6, 7}) {
    ZydisDecodedInstruction call;
    if (length > code.size() || !read(decoder, code.last(length), call) || call.length != length ||
        call.mnemonic != ZYDIS_MNEMONIC_CALL) {
      continue;
    }
    if (call.raw.imm[0].is_relative)
      return {Call::Kind::kDirect, return_address + call.raw.imm[0].value.u};
    if (call.raw.modrm.reg == kNearCall) return {Call::Kind::kIndirect};
  }
  return {};
}

std::vector<ElfAddress> possible_targets(Branch branch, Bytes code, ElfAddress start) {
  return list_references(code, start, [&](const ZydisDecodedInstruction& each) {
    const auto& distance = each.raw.imm[0];
    const bool is_wanted = distance.is_relative &&
                           (each.mnemonic == ZYDIS_MNEMONIC_CALL) == (branch == Branch::kCall) &&
                           (distance.size == 32 || each.mnemonic == ZYDIS_MNEMONIC_JMP);
    return is_wanted ? std::optional<int64_t>(distance.value.s) : std::nullopt;
  });
}

std::vector<ElfAddress> possible_constants(Bytes code, ElfAddress start) {
  return list_references(code, start, [](const ZydisDecodedInstruction& each) {
    const bool is_from_pc = each.raw.modrm.mod == 0 && each.raw.modrm.rm == 5;
    return each.mnemonic == ZYDIS_MNEMONIC_LEA && is_from_pc
               ? std::optional<int64_t>(each.raw.disp.value)
               : std::nullopt;
  });
}

}  // namespace sprof::symbolizer
