#pragma once

#include <string>
#include <vector>

#include "symbolizer/elf_file.h"

namespace sprof::python {

struct Method {
  symbolizer::ElfAddress function;
  std::string name;  // Such as `zlib.compress` or `_pickle.Pickler.dump`.
};

// The C functions that a file's PyMethodDef tables give to a Python module or a type. These tables
// survive stripping.
[[nodiscard]] std::vector<Method> find_methods(const symbolizer::ElfFile& file);

}  // namespace sprof::python
