#pragma once

#include "symbolizer/address_space.h"

namespace sprof::symbolizer {

struct StackCopy {
  uint64_t address = 0;
  Bytes bytes;
};

struct NativeFrame {
  uint64_t address = 0;  // In the instruction being run: a return address is moved into its call.
  uint64_t sp = 0;
  const Mapping* mapping = nullptr;  // Null for generated code.
  uint64_t function = 0;             // Its start in the binary's file; zero if unknown.
};

// Unwinds a copied stack into `frames`, leaf first. Returns whether it reached the thread's root.
// It ends at the first frame whose caller cannot be proved. A register that is not known should be
// zero.
bool unwind(const AddressSpace& space, const Registers& registers, const StackCopy& stack,
            std::vector<NativeFrame>& frames);

}  // namespace sprof::symbolizer
