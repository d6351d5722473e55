#include <algorithm>
#include <array>
#include <span>

#include "sampler/agent/core/late_wrappers.h"
#include "sampler/agent/core/loaded_binary.h"
#include "sampler/agent/core/slots.h"
#include "sampler/agent/core/system.h"

namespace sprof::agent {
namespace {

constinit std::array<Wrapped, 256> g_wrapped{};
constinit std::atomic<size_t> g_wrapped_count = 0;

std::span<const Wrapped> wrapped() { return std::span(g_wrapped).first(g_wrapped_count); }

bool holds(const LoadedBinary& binary, uint64_t address) {
  return binary.segment_at(PT_LOAD, address) != nullptr;
}

bool is_agent(const LoadedBinary& binary) { return holds(binary, address_of(&g_wrapped)); }

void find_wrapped(const LoadedBinary& agent, const LoadedBinary& libc) {
  const std::span<Elf64_Sym> wrappers = agent.symbols();
  for (const Elf64_Sym& symbol : libc.symbols()) {
    if (!libc.is_current_function(symbol)) continue;
    const std::string_view name = libc.name_of(symbol);
    const auto found = std::ranges::find_if(wrappers, [&](const Elf64_Sym& own) {
      return agent.name_of(own) == name && agent.is_current_function(own);
    });
    if (found == wrappers.end() || g_wrapped_count == g_wrapped.size()) continue;
    g_wrapped[g_wrapped_count] = {name, libc.bias() + symbol.st_value,
                                  agent.bias() + found->st_value};
    ++g_wrapped_count;
  }
}

void rewrite_symbols(const LoadedBinary& library, std::span<const Wrapped> all) {
  const std::span<Elf64_Sym> symbols = library.symbols();
  const Elf64_Phdr* segment = library.segment_at(PT_LOAD, address_of(symbols.data()));
  if (segment == nullptr) return;
  const uint64_t start = address_of(symbols.data()) / kPageSize * kPageSize;
  const uint64_t size = address_of(symbols.data() + symbols.size()) - start;
  const long protection = PROT_READ | ((segment->p_flags & PF_X) != 0 ? PROT_EXEC : 0) |
                          ((segment->p_flags & PF_W) != 0 ? PROT_WRITE : 0);
  if (system_call(SYS_mprotect, start, size, protection | PROT_WRITE) != 0) return;
  for (Elf64_Sym& symbol : symbols) {
    for (const auto& [name, function, wrapper] : all) {
      if (library.bias() + symbol.st_value == function && library.name_of(symbol) == name) {
        std::atomic_ref(symbol.st_value).store(wrapper - library.bias());
      }
    }
  }
  system_call(SYS_mprotect, start, size, protection);
}

void rewrite_slots(const LoadedBinary& binary, std::span<const Elf64_Rela> relocations,
                   std::span<const Wrapped> all) {
  for (const Elf64_Rela& relocation : relocations) {
    const auto type = ELF64_R_TYPE(relocation.r_info);
    if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
    const uint64_t slot = binary.bias() + relocation.r_offset;
    const auto found = std::ranges::find(all, *to_pointer<uint64_t>(slot), &Wrapped::function);
    if (found == all.end()) continue;
    // The loader protects whole pages only.
    const Elf64_Phdr* sealed = binary.segment_at(PT_GNU_RELRO, slot);
    const bool ends_read_only =
        sealed != nullptr &&
        slot / kPageSize < (binary.bias() + sealed->p_vaddr + sealed->p_memsz) / kPageSize;
    replace_in_slot(slot, ends_read_only, found->function, found->wrapper);
  }
}

void rewrite_slots(const LoadedBinary& binary, std::span<const Wrapped> all) {
  rewrite_slots(binary, binary.relocations(DT_JMPREL, DT_PLTRELSZ), all);
  // The relative ones come first, and are most of them.
  const std::span<const Elf64_Rela> others = binary.relocations(DT_RELA, DT_RELASZ);
  rewrite_slots(binary, others.subspan(std::min(binary.value(DT_RELACOUNT), others.size())), all);
}

}  // namespace

void install_wrappers() noexcept {
  for_each_binary([](const LoadedBinary& agent) {
    if (!is_agent(agent)) return;
    for_each_binary([&](const LoadedBinary& binary) {
      if (binary.is_libc()) find_wrapped(agent, binary);
    });
  });
  for_each_binary([](const LoadedBinary& binary) {
    if (binary.is_libc()) rewrite_symbols(binary, wrapped());
  });
  for_each_binary([](const LoadedBinary& binary) {
    if (!binary.is_libc() && !is_agent(binary)) rewrite_slots(binary, wrapped());
  });
}

void wrap_functions(std::span<const Wrapped> functions) noexcept {
  const Wrapped any = functions.front();
  for_each_binary([&](const LoadedBinary& binary) {
    if (holds(binary, any.function)) rewrite_symbols(binary, functions);
  });
  for_each_binary([&](const LoadedBinary& binary) {
    if (!holds(binary, any.function) && !holds(binary, any.wrapper))
      rewrite_slots(binary, functions);
  });
}

void wrap_every_call(std::span<const Wrapped> functions) noexcept {
  wrap_functions(functions);
  for_each_binary([&](const LoadedBinary& binary) {
    if (holds(binary, functions.front().function)) rewrite_slots(binary, functions);
  });
}

void* unwrapped(void* function) noexcept {
  const std::span<const Wrapped> all = wrapped();
  const auto found = std::ranges::find(all, address_of(function), &Wrapped::wrapper);
  return found != all.end() ? to_pointer<void>(found->function) : function;
}

}  // namespace sprof::agent
