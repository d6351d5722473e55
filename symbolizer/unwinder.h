#pragma once

#include "symbolizer/address_space.h"

namespace sprof::symbolizer {

// Stack addresses are plain numbers, as in the registers that they are computed from.
struct StackCopy {
  uint64_t address = 0;
  Bytes bytes;
  Bytes borrowed{};  // What is at the stack pointer, if the leaf has pointed that at other memory.
};

struct NativeFrame {
  RuntimeAddress address;  // In the instruction being run: a return address is moved into its call.
  uint64_t sp = 0;
  const Mapping* mapping = nullptr;  // Null for generated code.
  ElfAddress function{};             // Its start; zero if unknown.

  // Only with a mapping.
  [[nodiscard]] ElfAddress elf_address() const { return mapping->bias.to_elf(address); }
};

// Unwinds a copied stack into `frames`, leaf first. Returns whether it reached the thread's root.
// It ends at the first frame whose caller cannot be proved. A register that is not known should be
// zero.
bool unwind(const AddressSpace& space, const Registers& registers, const StackCopy& stack,
            std::vector<NativeFrame>& frames);

}  // namespace sprof::symbolizer
