#include "sampler/stacks/names/method_tables.h"

#include <algorithm>
#include <cctype>

namespace sprof::python {
namespace {

using symbolizer::ElfAddress;
using symbolizer::ElfFile;

constexpr uint64_t kWord = 8;
constexpr uint64_t kMaxDataSize = 8 * kMiB;

// Distances that are the same in every supported version and build.
constexpr uint64_t kMethodDefSize = 32;
constexpr uint64_t kPythonModuleNameToMethods = 24;  // In PyModuleDef.
constexpr uint64_t kTypeNameToMethods = 208;         // In PyTypeObject.
constexpr uint64_t kSpecNameToSlots = 24;            // In PyType_Spec.
constexpr uint64_t kSlotSize = 16;
constexpr uint64_t kMethodsSlot = 64;  // Py_tp_methods
constexpr uint64_t kLastSlot = 128;

// A file's writable data as the loader would leave it at bias zero.
class RelocatedData {
 public:
  struct Section {
    uint64_t address;
    std::vector<uint64_t> words;
  };

  explicit RelocatedData(const ElfFile& file) {
    for (const char* name : {".data", ".data.rel.ro"}) {
      const Elf64_Shdr* section = file.section(name);
      if (section == nullptr || section->sh_size > kMaxDataSize) continue;
      Section& data = sections_.emplace_back(
          Section{section->sh_addr, std::vector<uint64_t>(section->sh_size / kWord)});
      file.read(symbolizer::FileOffset(section->sh_offset),
                std::as_writable_bytes(std::span(data.words)));
    }
    const Elf64_Shdr* relocations = file.section(".rela.dyn");
    if (relocations == nullptr) return;
    const symbolizer::MappedSymbols symbols = file.symbols(".dynsym");
    const Bytes entries = file.contents(*relocations);
    for (size_t at = 0; const auto entry = try_load<Elf64_Rela>(entries, at);
         at += sizeof(Elf64_Rela)) {
      const auto symbol = symbols.at(ELF64_R_SYM(entry->r_info));
      if (uint64_t* slot = find(entry->r_offset); slot != nullptr && symbol) {
        *slot = symbol->st_value + entry->r_addend;
      }
    }
  }

  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] bool holds(uint64_t address) { return find(address) != nullptr; }
  [[nodiscard]] uint64_t word(uint64_t address) {
    const uint64_t* slot = find(address);
    return slot != nullptr ? *slot : 0;
  }

 private:
  uint64_t* find(uint64_t address) {
    for (Section& data : sections_) {
      const uint64_t offset = address - data.address;
      if (offset % kWord == 0 && offset / kWord < data.words.size()) {
        return &data.words[offset / kWord];
      }
    }
    return nullptr;
  }

  std::vector<Section> sections_;
};

class TableFinder {
 public:
  explicit TableFinder(const ElfFile& file) : file_(file), data_(file) {}

  std::vector<Method> find() {
    // Every word that points into the data: to a method table, or to a type's slots.
    std::vector<std::pair<uint64_t, uint64_t>> pointers;
    for (const RelocatedData::Section& data : data_.sections()) {
      for (size_t i = 0; i < data.words.size(); ++i) {
        if (data_.holds(data.words[i])) {
          pointers.emplace_back(data.address + i * kWord, data.words[i]);
        }
      }
    }
    for (const auto& [location, target] : pointers) {
      if (const uint64_t table = methods_slot_in(target)) {
        add_table(table, name_at(location - kSpecNameToSlots));
      } else if (data_.word(location - kWord) != kMethodsSlot && is_method(target)) {
        add_table(target, owner_of_field(location));
      }
    }
    return std::move(methods_);
  }

 private:
  // The dotted identifier that the word at `location` points to, or nothing.
  std::string_view name_at(uint64_t location) {
    constexpr size_t kLongestName = 128;
    const uint64_t address = data_.word(location);
    if (address < kPageSize / 8) return {};
    const std::string_view name = c_string(slice(file_.at(ElfAddress(address)), 0, kLongestName));
    const bool valid = std::ranges::all_of(name, [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
    });
    return valid && name.size() < kLongestName ? name : std::string_view();
  }

  bool is_method(uint64_t entry) {
    const uint64_t flags = data_.word(entry + 2 * kWord);
    const uint64_t function = data_.word(entry + kWord);
    // The function is null if another library defines it.
    return flags != 0 && flags < 0x400 && (function == 0 || file_.is_code(ElfAddress(function))) &&
           !name_at(entry).empty();
  }

  uint64_t methods_slot_in(uint64_t slots) {
    for (uint64_t count = 0; count < kLastSlot; ++count, slots += kSlotSize) {
      const uint64_t id = data_.word(slots);
      if (id == 0 || id > kLastSlot) break;
      if (id == kMethodsSlot && is_method(data_.word(slots + kWord))) {
        return data_.word(slots + kWord);
      }
    }
    return 0;
  }

  // The name of the PyModuleDef or PyTypeObject in which `location` is the field for methods.
  std::string_view owner_of_field(uint64_t location) {
    constexpr uint64_t kLargestSize = 1 << 20;
    const uint64_t type_name = location - kTypeNameToMethods;
    const uint64_t python_module_name = location - kPythonModuleNameToMethods;
    // A Python module's name follows three null fields, and its state's size may be -1.
    if (!name_at(python_module_name).empty() && data_.word(location - kWord) + 1 < kLargestSize &&
        data_.word(python_module_name - kWord) == 0 &&
        data_.word(python_module_name - 2 * kWord) == 0) {
      return name_at(python_module_name);
    }
    // A type's name lies between its item count, which is zero, and its two sizes.
    if (data_.word(type_name - kWord) == 0 && data_.word(type_name + kWord) < kLargestSize &&
        data_.word(type_name + 2 * kWord) < kPageSize) {
      return name_at(type_name);
    }
    return {};
  }

  void add_table(uint64_t entry, std::string_view owner) {
    for (; !owner.empty() && is_method(entry); entry += kMethodDefSize) {
      if (const uint64_t function = data_.word(entry + kWord)) {
        methods_.push_back(
            {ElfAddress(function), std::string(owner).append(".").append(name_at(entry))});
      }
    }
  }

  const ElfFile& file_;
  RelocatedData data_;
  std::vector<Method> methods_;
};

}  // namespace

std::vector<Method> find_methods(const ElfFile& file) { return TableFinder(file).find(); }

}  // namespace sprof::python
