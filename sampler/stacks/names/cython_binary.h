#pragma once

#include "recording/stack_tables.h"
#include "sampler/stacks/names/cython_sources.h"
#include "sampler/stacks/names/cython_symbols.h"

namespace sprof::python {

struct CythonFrame {
  recording::StackFrame frame;
  uint8_t wrapping = 0;  // As in CythonFunction.
};

// Turns the native frames of a library that Cython made into those of its source. With debug
// information and the generated C, a frame has the line that was running. With only the source, it
// has the line of its definition. With neither, it is a method with a dotted name.
class CythonBinary {
 public:
  // `line_budget` is how many bytes of line tables may still be loaded. This takes its own from it.
  CythonBinary(symbolizer::Binary& binary, CythonSymbols symbols, uint64_t& line_budget);

  // Leaf first, and several if calls were inlined. Empty for Cython's own helpers. The result lasts
  // until the next call, and its symbols as long as this object.
  [[nodiscard]] std::span<const CythonFrame> frames_at(symbolizer::Binary& binary,
                                                       symbolizer::ElfAddress start,
                                                       symbolizer::ElfAddress address);

 private:
  void load_lines(symbolizer::Binary& binary, uint64_t& line_budget);
  void load_definitions();
  std::vector<CythonFrame> frames_by_line(symbolizer::Binary& binary, symbolizer::ElfAddress start,
                                          symbolizer::ElfAddress address);
  std::vector<CythonFrame> frames_by_name(symbolizer::Binary& binary, symbolizer::ElfAddress start,
                                          symbolizer::ElfAddress address);
  [[nodiscard]] std::optional<symbolizer::SourceLine> origin_of(
      const symbolizer::SourceLine& place) const;
  // Where a file that Cython was given lies on this machine; the name itself if nowhere.
  const std::string& locate(const std::string& name);
  [[nodiscard]] bool is_older_than_library(const std::string& path) const;
  const recording::Symbol* python_symbol(const std::string& name, const std::string& file,
                                         uint32_t first_line);

  CythonSymbols symbols_;
  uint64_t built_ns_ = 0;
  std::vector<std::string> directories_;  // Those that relative names may start from.
  std::map<std::string, std::string> located_;

  std::unique_ptr<symbolizer::DebugInfo> debug_info_;  // Null unless the C file is at hand too.
  std::string c_file_;
  GeneratedLines generated_lines_{""};
  std::map<std::string, uint32_t> definitions_;

  std::map<std::pair<std::string, std::string>, recording::Symbol> python_symbols_;
  // By start. A null symbol stands for a helper.
  IntMap<CythonFrame> functions_;
  std::map<symbolizer::ElfAddress, recording::Symbol> methods_;
  IntMap<std::vector<CythonFrame>> by_address_;
};

}  // namespace sprof::python
