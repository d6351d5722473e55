#pragma once

#include <set>

#include "symbolizer/binary.h"

namespace sprof::python {

struct CythonFunction {
  std::string name;  // Within its Python module, such as `Grid.step`.
  // Cython makes up to three C functions of one, each of which calls one with fewer of these.
  uint8_t wrapping = 0;
};

// Tells which function of a Cython binary a C function was made from.
class CythonSymbols {
 public:
  // Nothing if Cython did not make this library.
  [[nodiscard]] static std::optional<CythonSymbols> of(symbolizer::Binary& binary);

  // With its packages.
  [[nodiscard]] const std::string& python_module() const { return python_module_; }
  // As Cython was given it, mostly a relative path. Empty if unknown.
  [[nodiscard]] const std::string& source_name() const { return source_name_; }

  // Nothing for Cython's own helpers.
  [[nodiscard]] std::optional<CythonFunction> by_symbol(symbolizer::Binary& binary,
                                                        const std::string& symbol) const;
  // For a stripped library: a function passes its name to the tracebacks that it makes.
  [[nodiscard]] std::optional<CythonFunction> by_code(symbolizer::Binary& binary,
                                                      symbolizer::ElfAddress start) const;

 private:
  CythonSymbols() = default;
  [[nodiscard]] std::string unmangle(std::string_view mangled, char kind) const;
  [[nodiscard]] std::string generator_name(symbolizer::Binary& binary,
                                           std::string_view mangled) const;
  [[nodiscard]] std::string traceback_name(symbolizer::Binary& binary,
                                           symbolizer::ElfAddress start) const;

  std::string python_module_;
  std::string source_name_;
  std::string mangled_python_module_;
  std::set<std::string, std::less<>> traceback_names_;  // Without the Python module's.
};

}  // namespace sprof::python
