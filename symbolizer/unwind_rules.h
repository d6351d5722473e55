#pragma once

#include "base/registers.h"
#include "symbolizer/elf_file.h"

struct Dwarf;
struct Dwarf_CFI_s;

namespace sprof::symbolizer {

// How to get from a frame to its caller at one instruction: libdw's CFI, reduced to a few words.
struct UnwindRule {
  enum class Kind : uint8_t { kUnknown, kOrdinary, kSignalFrame, kRoot };

  // `base + offset`, or the word stored there.
  struct Value {
    static constexpr uint8_t kLost = 253;
    static constexpr uint8_t kFrameAddress = 254;
    static constexpr uint8_t kUnchanged = 255;

    int32_t offset = 0;
    uint8_t base = kUnchanged;  // A register, or one of the above.
    bool indirect = false;
    int16_t addend = 0;  // Added after the load.

    bool operator==(const Value&) const = default;
  };

  Kind kind = Kind::kUnknown;
  Value frame_address;  // The caller's stack pointer.
  std::array<Value, Registers::kRestored.size()> restored;

  // As it holds at a function's first instruction.
  [[nodiscard]] static UnwindRule at_entry() {
    return {Kind::kOrdinary, {8, Registers::kSp}, {Value{-8, Value::kFrameAddress, true}}};
  }
  [[nodiscard]] bool has_empty_frame() const {
    return kind == Kind::kOrdinary && frame_address == at_entry().frame_address;
  }
  bool operator==(const UnwindRule&) const = default;
};

class UnwindRules {
 public:
  // `file` outlives this object.
  explicit UnwindRules(const ElfFile& file);
  UnwindRules(const UnwindRules&) = delete;
  UnwindRules& operator=(const UnwindRules&) = delete;
  ~UnwindRules();

  [[nodiscard]] UnwindRule at(ElfAddress address);

 private:
  const ElfFile& file_;
  Dwarf_CFI_s* eh_frame_;
  Dwarf* dwarf_ = nullptr;  // Opened only for code that .eh_frame does not cover.
  bool tried_dwarf_ = false;
};

}  // namespace sprof::symbolizer
