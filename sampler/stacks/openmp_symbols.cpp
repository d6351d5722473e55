#include "sampler/stacks/openmp_symbols.h"

#include <algorithm>

#include "base/files.h"
#include "sampler/stacks/thread_pools.h"

namespace sprof::sampler {
namespace {

using agent::ParallelCall;
using symbolizer::ElfAddress;
using symbolizer::ElfFile;

// GOMP_parallel_reductions looks into the argument that a wrapper would replace.
constexpr std::string_view kGnuEntries[] = {"GOMP_parallel",
                                            "GOMP_parallel_sections",
                                            "GOMP_parallel_loop_static",
                                            "GOMP_parallel_loop_dynamic",
                                            "GOMP_parallel_loop_guided",
                                            "GOMP_parallel_loop_runtime",
                                            "GOMP_parallel_loop_nonmonotonic_dynamic",
                                            "GOMP_parallel_loop_nonmonotonic_guided",
                                            "GOMP_parallel_loop_nonmonotonic_runtime",
                                            "GOMP_parallel_loop_maybe_nonmonotonic_runtime"};
constexpr std::string_view kGnuWaits[] = {"GOMP_parallel_end", "GOMP_barrier", "GOMP_loop_end",
                                          "GOMP_sections_end"};
constexpr size_t kLongestName = 96;

std::optional<ParallelCall> call_of(std::string_view name) {
  if (name == "__kmpc_fork_call") return ParallelCall::kLlvmTeam;
  if (name == "GOMP_parallel_start") return ParallelCall::kGnuStart;
  if (name == "omp_get_level") return ParallelCall::kLevel;
  if (std::ranges::count(kGnuEntries, name) != 0) return ParallelCall::kGnuTeam;
  if (std::ranges::count(kGnuWaits, name) != 0) return ParallelCall::kGnuWait;
  return pool_call_of(name);
}

bool is_of_pool(ParallelCall call) {
  return call == ParallelCall::kPoolLoop || call == ParallelCall::kPoolTask;
}

// A runtime may define one function under several versions.
void put_in_order(std::vector<OpenMpSymbols::Entry>& entries) {
  const auto key = [](const auto& entry) { return std::pair(entry.call, entry.address); };
  std::ranges::sort(entries, {}, key);
  const auto is_same = [&](const auto& one, const auto& other) { return key(one) == key(other); };
  entries.erase(std::unique(entries.begin(), entries.end(), is_same), entries.end());
}

// Undefined symbols come before those that are hashed.
size_t count_unhashed(const ElfFile& file) {
  const Elf64_Shdr* table = file.section(".gnu.hash");
  const auto first = table != nullptr ? try_load<uint32_t>(file.contents(*table), 4) : std::nullopt;
  return first.value_or(~0U);
}

// The loader protects whole pages only.
bool ends_read_only(const ElfFile& file, uint64_t address) {
  return std::ranges::any_of(file.segments(), [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_GNU_RELRO && address / kPageSize >= segment.p_vaddr / kPageSize &&
           address / kPageSize < (segment.p_vaddr + segment.p_memsz) / kPageSize;
  });
}

struct Callee {
  size_t symbol;
  ParallelCall call;
  ElfAddress address;  // Zero unless the binary itself defines it.
  bool has_slot = false;
};

void find_slots(const ElfFile& file, const Elf64_Shdr& table, std::span<Callee> callees,
                std::vector<OpenMpSymbols::Import>& imports) {
  // In pieces, as libtorch has megabytes of relocations.
  std::vector<Elf64_Rela> piece(2048);
  const auto buffer = std::as_writable_bytes(std::span(piece));
  for (uint64_t done = 0; done < table.sh_size; done += buffer.size()) {
    const size_t size = file.read(symbolizer::FileOffset(table.sh_offset) + done,
                                  buffer.first(std::min(buffer.size(), table.sh_size - done)));
    if (size == 0) return;
    for (const Elf64_Rela& entry : std::span(piece).first(size / sizeof(Elf64_Rela))) {
      if (ELF64_R_SYM(entry.r_info) == 0) continue;
      const auto callee = std::ranges::find(callees, ELF64_R_SYM(entry.r_info), &Callee::symbol);
      if (callee == callees.end() || entry.r_offset % 8 != 0) continue;
      const uint64_t type = ELF64_R_TYPE(entry.r_info);
      const bool is_virtual = type == R_X86_64_64 && callee->call == ParallelCall::kPoolTask;
      if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || is_virtual) {
        imports.push_back({ElfAddress(entry.r_offset), ends_read_only(file, entry.r_offset)});
        callee->has_slot = true;
      }
    }
  }
}

}  // namespace

bool is_openmp_runtime(std::string_view path) {
  const std::string_view name = base_name(path);
  const std::string_view stem = name.substr(0, name.find_first_of(".-"));
  return stem == "libgomp" || stem == "libomp" || stem == "libiomp5";
}

OpenMpSymbols::OpenMpSymbols(symbolizer::Binary& binary) {
  const ElfFile* file = binary.file();
  if (file == nullptr) return;
  const symbolizer::MappedSymbols symbols = file->symbols(".dynsym");
  const bool is_runtime = is_openmp_runtime(binary.path());
  const size_t count = is_runtime || has_wrapped_pool(binary.path()) ? ~0U : count_unhashed(*file);
  std::vector<Callee> callees;
  for (size_t index = 0; index < count; ++index) {
    const auto symbol = symbols.at(index);
    if (!symbol) break;
    const auto call = call_of(symbols.name_of(*symbol, kLongestName));
    if (!call) continue;
    const bool is_defined = symbol->st_shndx != SHN_UNDEF;
    if (is_runtime) {
      if (is_defined) entries.push_back({ElfAddress(symbol->st_value), *call});
    } else if (is_defined ? is_of_pool(*call) : call != ParallelCall::kLevel) {
      callees.push_back({index, *call, ElfAddress(is_defined ? symbol->st_value : 0)});
    }
  }
  file->drop_resident_pages();
  for (const Elf64_Shdr& section : file->sections()) {
    if (!callees.empty() && section.sh_type == SHT_RELA && (section.sh_flags & SHF_ALLOC) != 0) {
      find_slots(*file, section, callees, imports);
    }
  }
  // libtorch exports dozens of loops that nothing calls, which would fill the agent's list.
  const bool serves_itself = base_name(binary.path()).starts_with("libtorch");
  for (const Callee& callee : callees) {
    if (callee.address && (callee.has_slot || !serves_itself)) {
      entries.push_back({callee.address, callee.call});
    }
  }
  put_in_order(entries);
}

}  // namespace sprof::sampler
