#pragma once

#include <map>

#include "sampler/stacks/merge.h"
#include "sampler/stacks/names/cython_module.h"
#include "sampler/stacks/names/module_roles.h"
#include "sampler/stacks/program_image.h"
#include "symbolizer/kernel_symbols.h"
#include "symbolizer/unwinder.h"

namespace sprof::sampler {

// Gives native, generated and kernel code its names. Symbols last until limit_memory().
class FrameNames {
 public:
  // Appends what the frame stands for in its source language to its callees' `frames`.
  void add_native(const symbolizer::NativeFrame& frame, ProgramImage& image,
                  std::vector<NamedNativeFrame>& frames);
  // The symbol is null for an address without a name.
  [[nodiscard]] recording::StackFrame kernel(uint64_t address);
  [[nodiscard]] recording::StackFrame marker(std::string_view name);
  [[nodiscard]] recording::StackFrame wait(std::string_view reason);

  void limit_memory();

 private:
  // In memory, a line table takes about ten times its size in the file.
  static constexpr uint64_t kLineBudget = 3 * kMiB;

  struct Named {
    std::unique_ptr<recording::Symbol> symbol;
    NamedNativeFrame traits;
    python::CythonModule* cython = nullptr;  // If its library is one.
  };

  Named name_function(symbolizer::Module& module, uint64_t start);
  python::CythonModule* cython_of(symbolizer::Module& module, const python::ModuleRoles& roles);
  const recording::Symbol* symbol_for(recording::FunctionKind kind, std::string_view name);

  IntPairMap<Named> functions_;  // By module and start.
  std::map<uint64_t, python::ModuleRoles> roles_;
  std::map<uint64_t, std::unique_ptr<python::CythonModule>> cython_;  // Null for other modules.
  uint64_t line_budget_ = kLineBudget;
  std::map<std::pair<recording::FunctionKind, std::string>, recording::Symbol> by_name_;
  std::optional<symbolizer::KernelSymbols> kernel_symbols_;
};

}  // namespace sprof::sampler
