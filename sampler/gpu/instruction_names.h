#pragma once

#include <map>
#include <memory>

#include "recording/stack_tables.h"

namespace sprof::symbolizer {
class Cubin;
}

namespace sprof::sampler {

// Gives a sampled GPU instruction its frames, from the cubins that the job has saved.
class InstructionNames {
 public:
  explicit InstructionNames(std::string cubin_directory);
  ~InstructionNames();

  // The kernel, and then its source lines from the outermost in, or else the offset.
  [[nodiscard]] recording::HeldStack stack_at(uint64_t cubin, const std::string& function,
                                              uint64_t offset);
  // Equal ones have one serial, until there have been very many.
  [[nodiscard]] recording::Symbol symbol(recording::FunctionKind kind, const std::string& name,
                                         const std::string& file = {});

 private:
  const symbolizer::Cubin* open(uint64_t hash);

  std::string directory_;
  std::map<uint64_t, std::unique_ptr<symbolizer::Cubin>> cubins_;
  size_t cubin_bytes_ = 0;
  std::map<std::tuple<recording::FunctionKind, std::string, std::string>, recording::Symbol>
      symbols_;
};

}  // namespace sprof::sampler
