// What the files that a Cython binary was built from say about its lines.
#pragma once

#include <map>
#include <vector>

#include "symbolizer/debug_info.h"

namespace sprof::python {

[[nodiscard]] bool is_cython_source(std::string_view path);

// In the C that it writes, Cython begins each statement with a comment that says where it is from.
class GeneratedLines {
 public:
  explicit GeneratedLines(std::string_view c_text);

  // The file is as Cython was given it. Nothing for code that Cython made up.
  [[nodiscard]] std::optional<symbolizer::SourceLine> origin_of(uint32_t c_line) const;

 private:
  struct Mark {
    uint32_t c_line;
    uint32_t file;
    uint32_t line;
  };

  std::vector<Mark> marks_;
  std::vector<std::string> files_;
};

// The line on which each function of a .pyx file begins, by its name in the Python module.
[[nodiscard]] std::map<std::string, uint32_t> find_cython_definitions(std::string_view text);

}  // namespace sprof::python
