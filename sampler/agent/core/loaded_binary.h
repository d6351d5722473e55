#pragma once

#include <elf.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "base/bytes.h"

namespace sprof::agent {

// A loaded binary's tables for dynamic linking.
class LoadedBinary {
 public:
  explicit LoadedBinary(const dl_phdr_info& binary)
      : bias_(binary.dlpi_addr),
        path_(binary.dlpi_name),
        segments_(binary.dlpi_phdr, binary.dlpi_phnum),
        symbols_(table<Elf64_Sym>(DT_SYMTAB)),
        names_(table<const char>(DT_STRTAB)),
        versions_(table<const uint16_t>(DT_VERSYM)) {}

  [[nodiscard]] uint64_t bias() const { return bias_; }

  // Before glibc 2.34, some of its functions were in libraries of their own.
  [[nodiscard]] bool is_libc() const {
    return std::ranges::any_of(std::array{"/libc.so.6", "/libpthread.so.0", "/libdl.so.2"},
                               [&](const char* name) { return path_.ends_with(name); });
  }

  [[nodiscard]] const Elf64_Phdr* segment_at(uint32_t type, uint64_t address) const {
    const auto found = std::ranges::find_if(segments_, [&](const Elf64_Phdr& segment) {
      return segment.p_type == type && address - bias_ - segment.p_vaddr < segment.p_memsz;
    });
    return found != segments_.end() ? &*found : nullptr;
  }

  // Those that it defines.
  [[nodiscard]] std::span<Elf64_Sym> symbols() const {
    const auto* hashes = table<const uint32_t>(DT_GNU_HASH);
    if (hashes == nullptr) return {};
    const uint32_t first = hashes[1];
    const std::span buckets(hashes + 4 + 2 * size_t{hashes[2]}, hashes[0]);
    const uint32_t* const chains = buckets.data() + buckets.size();
    uint32_t last = std::ranges::max(buckets);
    if (last < first) return {};
    while (chains[last - first] % 2 == 0) ++last;
    return {symbols_ + first, last + 1 - first};
  }

  [[nodiscard]] std::string_view name_of(const Elf64_Sym& symbol) const {
    return names_ + symbol.st_name;
  }

  // False for an obsolete version of one.
  [[nodiscard]] bool is_current_function(const Elf64_Sym& symbol) const {
    constexpr uint16_t kHidden = 0x8000;
    return ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
           (versions_ == nullptr || (versions_[&symbol - symbols_] & kHidden) == 0);
  }

  [[nodiscard]] std::span<const Elf64_Rela> relocations(int64_t tag, int64_t size_tag) const {
    return {table<const Elf64_Rela>(tag), value(size_tag) / sizeof(Elf64_Rela)};
  }

  // The address of its dynamic section; zero if it has none.
  [[nodiscard]] uint64_t dynamic() const {
    const auto found = std::ranges::find(segments_, uint32_t{PT_DYNAMIC}, &Elf64_Phdr::p_type);
    return found != segments_.end() ? bias_ + found->p_vaddr : 0;
  }

  [[nodiscard]] uint64_t value(int64_t tag) const {
    const auto* entry = to_pointer<const Elf64_Dyn>(dynamic());
    if (entry == nullptr) return 0;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
  }

 private:
  // The loader makes most of these addresses absolute.
  template <typename Entry>
  [[nodiscard]] Entry* table(int64_t tag) const {
    const uint64_t address = value(tag);
    return address != 0 ? to_pointer<Entry>(address < bias_ ? bias_ + address : address) : nullptr;
  }

  uint64_t bias_;
  std::string_view path_;
  std::span<const Elf64_Phdr> segments_;
  Elf64_Sym* symbols_;
  const char* names_;
  const uint16_t* versions_;
};

// In the order of loading. It takes the loader's lock.
template <typename Visit>
void for_each_binary(Visit visit) {
  ::dl_iterate_phdr(
      [](dl_phdr_info* binary, size_t /*size*/, void* visitor) {
        (*static_cast<Visit*>(visitor))(LoadedBinary(*binary));
        return 0;
      },
      &visit);
}

}  // namespace sprof::agent
