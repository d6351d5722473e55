#include "sampler/cpython/inspect/jit_trace.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "sampler/cpython/code_objects.h"
#include "sampler/cpython/jit_layout.h"

namespace sprof::python {
namespace {

constexpr uint64_t kMaxOperations = 16384;
constexpr uint64_t kMaxCodeSize = 1 * kMiB;

constexpr std::string_view kFrameChanges[] = {"_PUSH_FRAME", "_POP_FRAME", "_RETURN_VALUE",
                                              "_YIELD_VALUE", "_RETURN_GENERATOR"};
// These check where such a change has led.
constexpr std::string_view kFrameGuards[] = {"_GUARD_IP", "_GUARD_CODE"};
// These leave the trace for another instruction than their own.
constexpr std::string_view kBranches[] = {"_GUARD_IS_", "_GUARD_BIT_IS_", "_GUARD_NOT_EXHAUSTED",
                                          "_FOR_ITER", "_JUMP_TO_TOP"};

struct Operation {
  std::string_view name;
  // An index into the bytecode. One that may leave the trace has none, but the numbers of the stubs
  // that it leaves by, which do. Zero stands for none.
  uint32_t target = 0;
  uint16_t exit_stub = 0;
  uint16_t error_stub = 0;
  uint64_t operand = 0;
};

struct Variable {
  symbolizer::ElfAddress address;
  uint64_t size = 0;
};

// Local or not.
Variable find_variable(const symbolizer::ElfFile& file, std::string_view name) {
  const symbolizer::MappedSymbols symbols = file.symbols(".symtab");
  for (size_t i = 0; const auto symbol = symbols.at(i); ++i) {
    if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT) continue;
    // Link-time optimisation may add a suffix.
    std::string_view found = symbols.name_of(*symbol);
    if (take_until(found, '.') == name)
      return {symbolizer::ElfAddress(symbol->st_value), symbol->st_size};
  }
  return {};
}

std::optional<Executor> parse_executor(const JitLayout& jit, uint64_t address, const void* bytes) {
  const Executor executor{address,
                          load<uint64_t>(bytes, JitLayout::kExecutorOperations),
                          load<uint32_t>(bytes, jit.executor_count),
                          load<uint64_t>(bytes, jit.executor_count + 12),
                          load<uint64_t>(bytes, jit.executor_count + 4),
                          load<uint64_t>(bytes, jit.executor_first_stencil)};
  // The operations lie in the object itself, after its exits.
  const bool is_plausible = executor.operations - address < kMaxCodeSize &&
                            executor.operation_count - 1 < kMaxOperations &&
                            executor.code % kPageSize == 0 && executor.code_size % kPageSize == 0 &&
                            executor.code_size <= kMaxCodeSize &&
                            executor.first_stencil - executor.code < executor.code_size;
  return is_plausible ? std::optional(executor) : std::nullopt;
}

// Whatever looks like the address of an executor, in machine code or in its data.
std::set<uint64_t> list_mentions(const JitLayout& jit, Bytes page) {
  constexpr uint64_t kUserSpaceEnd = 1ULL << 47;
  std::set<uint64_t> addresses;
  for (size_t at = 0; at + 8 <= page.size(); ++at) {
    const uint64_t address = load<uint64_t>(page.data(), at) - jit.executor_mentioned;
    if (address % 16 == 0 && address >= kMiB && address < kUserSpaceEnd) addresses.insert(address);
  }
  return addresses;
}

std::vector<Operation> read_operations(Memory& memory, const JitLayout& jit,
                                       const Executor& executor, std::span<const Stencil> stencils,
                                       std::vector<TraceStep>& steps) {
  std::vector<std::byte> bytes(executor.operation_count * jit.operation_size);
  if (!memory.read(executor.operations, bytes.data(), bytes.size())) return {};
  std::vector<Operation> operations;
  uint64_t end = 0;
  for (size_t at = 0; at < bytes.size(); at += jit.operation_size) {
    const auto head = load<uint16_t>(bytes.data(), at);
    const uint32_t opcode = head & ((1U << jit.opcode_bits) - 1);
    if (opcode >= stencils.size()) return {};
    Operation operation{.name = stencils[opcode].name,
                        .operand = load<uint64_t>(bytes.data(), at + 8)};
    const int format = head >> jit.opcode_bits;
    // 3.13 has a third format, for exits that keep their targets elsewhere.
    const int jump_format = jit.opcode_bits == 14 ? 2 : 1;
    if (format == 0) operation.target = load<uint32_t>(bytes.data(), at + 4);
    if (format == jump_format) {
      operation.exit_stub = load<uint16_t>(bytes.data(), at + 4);
      operation.error_stub = load<uint16_t>(bytes.data(), at + 6);
    }
    end += stencils[opcode].size;
    if (end > executor.code_size ||
        std::max(operation.exit_stub, operation.error_stub) >= executor.operation_count) {
      return {};
    }
    operations.push_back(operation);
    steps.push_back({static_cast<uint32_t>(end)});
  }
  return operations;
}

int32_t own_offset(const Operation& operation, std::span<const Operation> all) {
  uint64_t index = operation.target;
  if (operation.error_stub != 0) {
    index = all[operation.error_stub].operand;
  } else if (operation.exit_stub != 0 && !starts_with_any(operation.name, kBranches)) {
    index = all[operation.exit_stub].target;
  }
  return index != 0 && index < (1U << 30) ? static_cast<int32_t>(2 * index) : TraceStep::kUnknown;
}

// For operations that all run in one frame. One without a place of its own goes with its neighbour:
// a branch with the test before it, and others with what they prepare.
void place_run(std::span<const Operation> run, std::span<const Operation> all,
               std::span<TraceStep> steps) {
  for (size_t i = 0; i < run.size(); ++i) {
    steps[i].offset = own_offset(run[i], all);
    if (steps[i].offset < 0 && i != 0 && starts_with_any(run[i].name, kBranches)) {
      steps[i].offset = steps[i - 1].offset;
    }
  }
  for (size_t i = run.size(); i > 1; --i) {
    if (steps[i - 2].offset < 0) steps[i - 2].offset = steps[i - 1].offset;
  }
  for (size_t i = 1; i < run.size(); ++i) {
    if (steps[i].offset < 0) steps[i].offset = steps[i - 1].offset;
  }
}

// _SET_IP has both an instruction's index and its address.
uint64_t identify_code(Memory& memory, const Layout& layout, std::span<const Operation> run) {
  const auto set = std::ranges::find_if(
      run, [](const Operation& operation) { return operation.name.starts_with("_SET_IP"); });
  if (set == run.end()) return 0;
  CodeObject code{};
  code.address = set->operand - 2UL * set->target - layout.code_bytecode;
  CodeReader reader;
  reader.read(memory, layout, {&code, 1});
  return code.identity;
}

}  // namespace

std::vector<Stencil> read_stencils(Memory& memory, const symbolizer::ElfFile& file,
                                   symbolizer::LoadBias bias) {
  constexpr uint64_t kMaxTableSize = 4 * kMiB;
  constexpr uint64_t kStencilCodeSize = 8;
  const Variable groups = find_variable(file, "stencil_groups");
  const Variable names = find_variable(file, "_PyOpcode_uop_name");
  file.drop_resident_pages();
  const uint64_t count = names.size / 8;
  if (count == 0 || groups.size % count != 0 || groups.size / count < 16 ||
      groups.size > kMaxTableSize) {
    return {};
  }
  std::vector<std::byte> table(groups.size);
  std::vector<symbolizer::RuntimeAddress> pointers(count);
  if (!memory.read(bias.to_runtime(groups.address).value, table.data(), table.size()) ||
      !memory.read(bias.to_runtime(names.address).value, pointers.data(), 8 * count)) {
    return {};
  }
  std::vector<Stencil> stencils(count);
  for (size_t i = 0; i < count; ++i) {
    stencils[i].size = load<uint32_t>(table.data(), i * (groups.size / count) + kStencilCodeSize);
    if (pointers[i]) stencils[i].name = c_string(slice(file.at(bias.to_elf(pointers[i])), 0, 64));
  }
  return stencils;
}

std::optional<Executor> read_executor(Memory& memory, const Layout& layout, uint64_t address) {
  const auto bytes = memory.read<std::array<std::byte, JitLayout::kMaxExecutorSize>>(address);
  return bytes ? parse_executor(JitLayout(layout.minor), address, bytes->data()) : std::nullopt;
}

// The interpreter's own lists of executors are long, and move between patch releases.
std::optional<Executor> find_executor(Memory& memory, const Layout& layout, uint64_t address) {
  constexpr uint64_t kMaxPagesAway = 48;
  const JitLayout jit(layout.minor);
  const uint64_t home = address - address % kPageSize;
  std::set<uint64_t> tried;
  for (uint64_t i = 0; i <= 2 * kMaxPagesAway; ++i) {
    const uint64_t distance = (i + 1) / 2 * kPageSize;
    std::array<std::byte, kPageSize + 7> page;
    const size_t size =
        memory.read_some(i % 2 != 0 ? home + distance : home - distance, page.data(), page.size());
    if (size == 0 && i == 0) break;
    for (const uint64_t candidate : list_mentions(jit, {page.data(), size})) {
      if (!tried.insert(candidate).second) continue;
      const auto executor = read_executor(memory, layout, candidate);
      if (executor && address - executor->code < executor->code_size) return executor;
    }
  }
  return std::nullopt;
}

std::vector<TraceStep> read_trace(Memory& memory, const Layout& layout, const Executor& executor,
                                  std::span<const Stencil> stencils) {
  std::vector<TraceStep> steps;
  const std::vector<Operation> all =
      read_operations(memory, JitLayout(layout.minor), executor, stencils, steps);
  if (all.empty() || !all[0].name.starts_with("_START_EXECUTOR")) return {};

  // The stubs follow the trace proper.
  size_t length = all.size();
  for (const Operation& operation : all) {
    if (operation.name.starts_with("_JUMP_TO_TOP")) continue;
    for (const size_t stub : {operation.exit_stub, operation.error_stub}) {
      if (stub != 0) length = std::min(length, stub);
    }
  }
  for (size_t first = 0; first < length;) {
    size_t end = first;
    while (end < length && !starts_with_any(all[end++].name, kFrameChanges)) continue;
    const std::span run(&all[first], end - first);
    place_run(run, all, {&steps[first], run.size()});
    const uint64_t code = identify_code(memory, layout, run);
    for (; first < end; ++first) {
      const Operation& operation = all[first];
      steps[first].code = code;
      if (starts_with_any(operation.name, kFrameChanges) ||
          starts_with_any(operation.name, kFrameGuards)) {
        steps[first].offset = TraceStep::kInFrame;
      }
      for (const size_t stub : {operation.exit_stub, operation.error_stub}) {
        if (stub >= length) steps[stub] = {steps[stub].end, steps[first].offset, code};
      }
    }
  }
  return steps;
}

}  // namespace sprof::python
