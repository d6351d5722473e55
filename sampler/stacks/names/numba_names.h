#pragma once

#include <map>

#include "symbolizer/code_names.h"
#include "symbolizer/jit_registry.h"

namespace sprof::python {

// Names what LLVM has compiled in one process. Numba's functions get their Python names, such as
// `package.module.function`, and other code keeps its symbols.
class NumbaNames {
 public:
  // Objects come in the order in which they were compiled.
  void add_object(const std::vector<symbolizer::JitFunction>& functions);

  // Null if nothing covers `address`. Valid until the next change.
  [[nodiscard]] const symbolizer::CodeNames::Entry* find(symbolizer::RuntimeAddress address) const {
    return names_.find(address);
  }

 private:
  // A part of a function that Numba compiles apart, such as the body of a `prange` loop.
  struct Part {
    std::string owner;                                 // Empty until its function is compiled.
    std::vector<symbolizer::CodeNames::Entry> copies;  // Those that wait for that name.
  };

  symbolizer::CodeNames names_;
  std::map<std::string, Part> parts_;  // By the name that Numba made up.
};

}  // namespace sprof::python
