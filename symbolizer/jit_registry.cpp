#include "symbolizer/jit_registry.h"

#include "base/files.h"
#include "base/text.h"

namespace sprof::symbolizer {
namespace {

constexpr size_t kMaxObjects = 20'000;
constexpr uint64_t kLargestObject = 16 * kMiB;

// struct jit_descriptor
struct Descriptor {
  uint32_t version, action;
  RuntimeAddress relevant, first;
};

// Searching every library's symbols would cost each job that has generated code, as PyTorch's do.
bool may_hold_llvm(std::string_view path) {
  return contains(base_name(path), "LLVM") || contains(base_name(path), "llvm");
}

// llvmlite's wheels do not export it. Zero if there is none.
ElfAddress find_descriptor(const ElfFile& file) {
  const Elf64_Shdr* data = file.section(".data");
  ElfAddress address;
  if (data == nullptr) return address;
  for_each_symbol(file, [&](const Elf64_Sym& symbol, FileOffset names_offset) {
    if (!address && symbol.st_size == sizeof(Descriptor) &&
        symbol.st_value - data->sh_addr < data->sh_size &&
        file.read_string(names_offset + symbol.st_name).starts_with("__jit_debug_descriptor")) {
      address = ElfAddress(symbol.st_value);
    }
  });
  return address;
}

// LLVM has written into each section's header where it loaded that section.
std::vector<JitFunction> functions_in(const ElfFile& object) {
  std::vector<JitFunction> functions;
  for_each_symbol(object, [&](const Elf64_Sym& symbol, FileOffset names_offset) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx >= object.sections().size()) {
      return;
    }
    if (const RuntimeAddress section{object.sections()[symbol.st_shndx].sh_addr}) {
      functions.push_back({section + symbol.st_value, symbol.st_size,
                           object.read_string(names_offset + symbol.st_name),
                           ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL});
    }
  });
  return functions;
}

}  // namespace

template <typename T>
std::optional<T> JitRegistry::read(RuntimeAddress address) const {
  std::array<std::byte, sizeof(T)> bytes;
  return try_load<T>({bytes.data(), read_(address, bytes)});
}

void JitRegistry::refresh(const AddressSpace& space, const OnObject& on_object) {
  if (std::exchange(space_version_, space.version()) != space.version()) find_lists(space);
  for (auto list = lists_.begin(); list != lists_.end(); ++list) {
    if (list->second.descriptor) follow(list.value(), on_object);
  }
}

void JitRegistry::find_lists(const AddressSpace& space) {
  IntPairMap<List> lists;
  for (const Mapping& mapping : space.mappings()) {
    const std::pair key(mapping.binary->serial(), mapping.bias.bytes);
    if (!may_hold_llvm(mapping.binary->path()) || lists.count(key) != 0) continue;
    if (const auto known = lists_.find(key); known != lists_.end()) {
      lists[key] = std::move(known.value());
    } else if (const ElfFile* file = mapping.binary->file()) {
      const ElfAddress descriptor = find_descriptor(*file);
      lists[key] = {descriptor ? mapping.bias.to_runtime(descriptor) : RuntimeAddress()};
    }
  }
  lists_ = std::move(lists);
}

// An object is whole before it is linked, and is linked at the front.
void JitRegistry::follow(List& list, const OnObject& on_object) {
  const auto descriptor = read<Descriptor>(list.descriptor);
  if (!descriptor || descriptor->version != 1) return;
  if (list.seen.size() > 2 * kMaxObjects) list.seen.clear();
  std::vector<Link> fresh;
  for (RuntimeAddress address = descriptor->first; address && fresh.size() < kMaxObjects;) {
    const auto link = read<Link>(address);
    if (!link || std::exchange(list.seen[address.value], link->image) == link->image) break;
    fresh.push_back(*link);
    address = link->next;
  }
  for (auto link = fresh.rbegin(); link != fresh.rend(); ++link) {
    if (link->size > kLargestObject) continue;
    std::string image(link->size, '\0');
    if (read_(link->image, std::as_writable_bytes(std::span(image))) != image.size()) continue;
    if (const auto object = ElfFile::from_image(std::move(image))) on_object(functions_in(*object));
  }
}

}  // namespace sprof::symbolizer
