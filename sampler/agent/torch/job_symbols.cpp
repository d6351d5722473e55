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

}  // namespace

uint64_t find_in_job(const char* symbol) noexcept {
  uint64_t last = 0;
  for_each_binary([&](const LoadedBinary& binary) {
    if (binary.segment_at(PT_LOAD, reinterpret_cast<uint64_t>(&find_in_job)) != nullptr) return;
    BinaryMemory memory(binary);
    const python::DynamicSymbols symbols(memory, binary.bias(), binary.dynamic());
    if (const uint64_t address = symbols.find(symbol)) last = address;
  });
  return last;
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
