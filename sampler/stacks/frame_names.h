#pragma once

#include <map>

#include "sampler/stacks/merge.h"
#include "sampler/stacks/names/binary_roles.h"
#include "sampler/stacks/names/cython_binary.h"
#include "sampler/stacks/program_image.h"
#include "symbolizer/linux_symbols.h"
#include "symbolizer/unwinder.h"

namespace sprof::sampler {

// Gives native, generated and system code its names. Symbols last until limit_memory().
class FrameNames {
 public:
  // Appends what the frame stands for in its source language to its callees' `frames`.
  void add_native(const symbolizer::NativeFrame& frame, ProgramImage& image,
                  std::vector<NamedNativeFrame>& frames);
  // The symbol is null for an address without a name.
  [[nodiscard]] recording::StackFrame system_frame(symbolizer::RuntimeAddress address);
  [[nodiscard]] recording::StackFrame marker(std::string_view name);
  [[nodiscard]] recording::StackFrame wait(std::string_view reason);

  void limit_memory();

 private:
  // In memory, a line table takes about ten times its size in the file.
  static constexpr uint64_t kLineBudget = 3 * kMiB;

  struct Named {
    std::unique_ptr<recording::Symbol> symbol;
    NamedNativeFrame traits;
    python::CythonBinary* cython = nullptr;  // If its library is one.
  };

  Named name_function(symbolizer::Binary& binary, symbolizer::ElfAddress start);
  python::CythonBinary* cython_of(symbolizer::Binary& binary, const python::BinaryRoles& roles);
  const recording::Symbol* symbol_for(recording::FunctionKind kind, std::string_view name);

  IntPairMap<Named> functions_;  // By binary and start.
  std::map<uint64_t, python::BinaryRoles> roles_;
  std::map<uint64_t, std::unique_ptr<python::CythonBinary>> cython_;  // Null for other binaries.
  uint64_t line_budget_ = kLineBudget;
  std::map<std::pair<recording::FunctionKind, std::string>, recording::Symbol> by_name_;
  std::optional<symbolizer::LinuxSymbols> linux_symbols_;
};

}  // namespace sprof::sampler
