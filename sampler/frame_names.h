#pragma once

#include <map>

#include "sampler/merge.h"
#include "sampler/program_image.h"
#include "sampler/python/module_roles.h"
#include "symbolizer/kernel_symbols.h"
#include "symbolizer/unwinder.h"

namespace sprof::sampler {

// Gives native, generated and kernel code its names. Symbols last until limit_memory().
class FrameNames {
 public:
  [[nodiscard]] NamedNativeFrame native(const symbolizer::NativeFrame& frame, ProgramImage& image);
  // The symbol is null for an address without a name.
  [[nodiscard]] recording::StackFrame kernel(uint64_t address);
  [[nodiscard]] recording::StackFrame marker(std::string_view name);
  [[nodiscard]] recording::StackFrame wait(std::string_view reason);

  void limit_memory();

 private:
  struct Named {
    std::unique_ptr<recording::Symbol> symbol;
    NamedNativeFrame traits;
  };

  Named name_function(symbolizer::Module& module, uint64_t start);
  const recording::Symbol* symbol_for(recording::FunctionKind kind, std::string_view name);

  IntPairMap<Named> functions_;  // By module and start.
  std::map<uint64_t, python::ModuleRoles> roles_;
  std::map<std::pair<recording::FunctionKind, std::string>, recording::Symbol> by_name_;
  std::optional<symbolizer::KernelSymbols> kernel_symbols_;
};

}  // namespace sprof::sampler
