#pragma once

#include "symbolizer/module.h"

namespace sprof::python {

// What the functions of one module are to Python. Empty for a module that has nothing to do with
// it.
class ModuleRoles {
 public:
  explicit ModuleRoles(symbolizer::Module& module);

  [[nodiscard]] bool is_interpreter() const { return is_interpreter_; }

  // Whether the function at `start`, with that symbol, is the bytecode loop or a part of it.
  [[nodiscard]] bool is_eval(uint64_t start, std::string_view symbol) const;

  // Whether it runs a garbage collection.
  [[nodiscard]] bool is_collector(uint64_t start, std::string_view symbol) const;

  // The name that Python gives the function at `start`; empty if it is no method.
  [[nodiscard]] std::string_view method_name(uint64_t start) const;

 private:
  void name_methods(symbolizer::Module& module);

  bool is_interpreter_ = false;
  std::vector<uint64_t> eval_parts_;
  uint64_t unnamed_collector_ = 0;
  IntMap<std::string> method_names_;
};

}  // namespace sprof::python
