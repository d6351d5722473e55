#include "sampler/agent/torch/job_symbols.h"

#include <cstring>

#include "sampler/agent/core/loaded_binary.h"
#include "sampler/cpython/dynamic_symbols.h"

namespace sprof::agent {
namespace {

// Reads the segments of one binary. It needs no system call, which a sandbox could refuse.
class BinaryMemory final : public Memory {
 public:
  explicit BinaryMemory(const LoadedBinary& binary) : binary_(binary) {}

  size_t gather(std::span<const MemoryRange> ranges, void* out) noexcept override {
    size_t copied = 0;
    for (const auto [address, size] : ranges) {
      const Elf64_Phdr* segment = binary_.segment_at(PT_LOAD, address);
      if (segment == nullptr) break;
      const uint64_t left = binary_.bias() + segment->p_vaddr + segment->p_memsz - address;
      std::memcpy(static_cast<std::byte*>(out) + copied, to_pointer<void>(address),
                  std::min(size, left));
      copied += std::min(size, left);
      if (left < size) break;
    }
    return copied;
  }

 private:
  const LoadedBinary& binary_;
};

bool holds(const LoadedBinary& binary, uint64_t address) {
  return binary.segment_at(PT_LOAD, address) != nullptr;
}

bool is_agent(const LoadedBinary& binary) {
  return holds(binary, reinterpret_cast<uint64_t>(&find_in_job));
}

uint64_t find_in(const LoadedBinary& binary, const char* symbol) {
  BinaryMemory memory(binary);
  return python::DynamicSymbols(memory, binary.bias(), binary.dynamic()).find(symbol);
}

}  // namespace

uint64_t find_in_job(const char* symbol) noexcept {
  uint64_t last = 0;
  for_each_binary([&](const LoadedBinary& binary) {
    if (const uint64_t address = is_agent(binary) ? 0 : find_in(binary, symbol)) last = address;
  });
  return last;
}

uint64_t find_before_agent(const char* symbol) noexcept {
  uint64_t first = 0;
  bool is_program = true;
  bool is_over = false;
  for_each_binary([&](const LoadedBinary& binary) {
    is_over = is_over || is_agent(binary);
    const uint64_t address = is_over ? 0 : find_in(binary, symbol);
    if (address != 0 && !is_program) first = address;
    is_over = is_over || address != 0;
    is_program = false;
  });
  return first;
}

uint64_t find_beside(uint64_t address, const char* symbol) noexcept {
  uint64_t found = 0;
  for_each_binary([&](const LoadedBinary& binary) {
    if (holds(binary, address)) found = find_in(binary, symbol);
  });
  return found;
}

std::optional<python::Interpreter> find_interpreter() noexcept {
  std::optional<python::Interpreter> first;
  for_each_binary([&](const LoadedBinary& binary) {
    if (first) return;
    BinaryMemory memory(binary);
    const auto found = python::detect_interpreter(memory, binary.bias(), binary.dynamic());
    if (found && found->readable()) first = found;
  });
  return first;
}

}  // namespace sprof::agent
