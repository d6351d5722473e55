#include "sampler/gpu/instruction_names.h"

#include <fmt/core.h>

#include "base/bytes.h"
#include "base/files.h"
#include "symbolizer/cubin.h"

namespace sprof::sampler {

using recording::FunctionKind;

InstructionNames::InstructionNames(std::string cubin_directory)
    : directory_(std::move(cubin_directory)) {}

InstructionNames::~InstructionNames() = default;

recording::HeldStack InstructionNames::stack_at(uint64_t cubin, const std::string& function,
                                                uint64_t offset) {
  recording::HeldStack stack = {{symbol(FunctionKind::kGpuKernel, function), 0}};
  if (const symbolizer::Cubin* opened = open(cubin)) {
    for (const symbolizer::CubinLine& line : opened->lines_at(function, offset)) {
      const std::string& name = line.function.empty() ? function : line.function;
      stack.emplace_back(symbol(FunctionKind::kGpuSource, name, line.file), line.line);
    }
  }
  if (stack.size() == 1) stack.emplace_back(symbol(FunctionKind::kGpuSource, function), offset);
  return stack;
}

recording::Symbol InstructionNames::symbol(FunctionKind kind, const std::string& name,
                                           const std::string& file) {
  if (const auto known = symbols_.find({kind, name, file}); known != symbols_.end()) {
    return known->second;
  }
  if (symbols_.size() > 8'000) symbols_.clear();
  return symbols_.emplace(std::tuple(kind, name, file), recording::Symbol({kind, name, file}))
      .first->second;
}

const symbolizer::Cubin* InstructionNames::open(uint64_t hash) {
  constexpr size_t kMostBytes = 12 * kMiB;
  if (hash == 0) return nullptr;
  if (const auto known = cubins_.find(hash); known != cubins_.end()) return known->second.get();
  std::string image = read_file(fmt::format("{}/{:016x}.cubin", directory_, hash)).value_or("");
  const size_t cost = image.size() + kKiB;
  if (cubin_bytes_ + cost > kMostBytes) {
    cubins_.clear();
    cubin_bytes_ = 0;
  }
  cubin_bytes_ += cost;
  return (cubins_[hash] = symbolizer::Cubin::parse(std::move(image))).get();
}

}  // namespace sprof::sampler
