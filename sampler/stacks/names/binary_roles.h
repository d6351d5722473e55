#pragma once

#include <map>

#include "symbolizer/binary.h"

namespace sprof::python {

// What the functions of one binary are to Python. Empty if it has nothing to do with Python.
class BinaryRoles {
 public:
  explicit BinaryRoles(symbolizer::Binary& binary);

  [[nodiscard]] bool is_interpreter() const { return is_interpreter_; }
  [[nodiscard]] bool is_extension() const { return is_extension_; }

  // Whether the function at `start`, with that symbol, is the bytecode loop or a part of it.
  [[nodiscard]] bool is_eval(symbolizer::ElfAddress start, std::string_view symbol) const;

  // Whether it runs a garbage collection.
  [[nodiscard]] bool is_collector(symbolizer::ElfAddress start, std::string_view symbol) const;

  // The name that Python gives the function at `start`, or the one that it is a compiler's copy of;
  // empty if it is no method.
  [[nodiscard]] std::string_view method_name(symbolizer::Binary& binary,
                                             symbolizer::ElfAddress start,
                                             const std::string& symbol) const;

 private:
  void name_methods(symbolizer::Binary& binary);

  bool is_interpreter_ = false;
  bool is_extension_ = false;
  symbolizer::ElfAddress eval_;
  symbolizer::ElfAddress unnamed_collector_;
  IntMap<std::string> method_names_;
  std::map<std::string, std::vector<symbolizer::ElfAddress>>
      by_symbol_;  // The methods, without clone suffixes.
};

}  // namespace sprof::python
