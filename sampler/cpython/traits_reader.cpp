#include "sampler/cpython/traits_reader.h"

#include "base/hash.h"
#include "sampler/cpython/object_reader.h"

namespace sprof::python {
namespace {

constexpr size_t kMaxItems = 12;
constexpr size_t kMaxHashedSize = 128;

uint64_t hash_range(Memory& memory, MemoryRange range, uint64_t seed) {
  std::array<std::byte, kMaxHashedSize> bytes;
  range.size = std::min<uint64_t>(range.size, bytes.size());
  return hash_bytes({bytes.data(), memory.gather({&range, 1}, bytes.data())}, seed);
}

// The bytes of a constant that hold its value.
MemoryRange value_of(Memory& memory, const Layout& layout, uint64_t constant) {
  const ObjectReader objects(memory, layout);
  const ObjectReader::TypeName name = objects.name_of_type(objects.type_of(constant));
  const std::string_view type = c_string(bytes_of(name));
  const uint64_t body = constant + layout.object_size();
  if (type == "str") return locate_string(memory, layout, constant, kMaxHashedSize).range;
  if (type == "float") return {body, 8};
  // Before 3.12 zero has no digit.
  return {body, type == "int" && memory.word(body) != 0 ? 12U : 0U};
}

uint64_t hash_contents(Memory& memory, const Layout& layout, uint64_t code) {
  const ObjectReader objects(memory, layout);
  const uint64_t names = code + objects.fields().code_names;
  std::array<uint64_t, kMaxItems> room;
  uint64_t hash = 0;
  for (const uint64_t name : objects.tuple_items(memory.word(names), room)) {
    hash = hash_range(memory, locate_string(memory, layout, name, kMaxHashedSize).range, hash);
  }
  for (const uint64_t constant : objects.tuple_items(memory.word(names - 8), room)) {
    hash = hash_range(memory, value_of(memory, layout, constant), hash);
  }
  // Later bytecode changes as it runs, but its line table has columns.
  if (layout.minor >= 11) return hash;
  const Contents bytecode = locate_bytes(memory, layout, memory.word(names - 16), kMaxHashedSize);
  return hash_range(memory, bytecode.range, hash);
}

// The first argument may be of a subclass.
ObjectReader::TypeName find_owner(Memory& memory, const Layout& layout, const CodeObject& code) {
  constexpr int kMaxBases = 8;
  const ObjectReader objects(memory, layout);
  const ObjectLayout& fields = objects.fields();
  if (memory.read<uint32_t>(code.address + fields.code_argument_count).value_or(0) == 0) return {};
  uint64_t type =
      objects.type_of(memory.word(code.frame + layout.frame_locals) & ~Layout::kTagBits);
  for (int i = 0; i < kMaxBases && type != 0; ++i, type = memory.word(type + fields.type_base)) {
    if (objects.holds_function(memory.word(type + fields.type_dict), code.address)) {
      return objects.name_of_type(type);
    }
  }
  return {};
}

}  // namespace

CodeTraits read_traits(Memory& memory, const Layout& layout, const CodeObject& code,
                       const Contents& name, const Contents& file) noexcept {
  CodeTraits traits;
  if (name.range.size == 0 || file.range.size == 0) return traits;
  struct {
    std::array<char, 8> file, name;
    char last_of_name;
  } text{};
  const MemoryRange ranges[] = {{file.range.address, 8},
                                {name.range.address, 8},
                                {name.range.address + name.range.size - name.character_size, 1}};
  memory.gather_or_zero(ranges, &text);
  traits.file_is_relative = text.file[0] != '/' && text.file[0] != '<' ? 1 : 0;
  if (as_text(bytes_of(text.name)) == "<module>") return traits;

  const bool has_no_file = text.file[0] == '<' && as_text(bytes_of(text.file)) != "<frozen ";
  if (has_no_file) traits.owner = find_owner(memory, layout, code);
  if (has_no_file || text.last_of_name == '>') {
    traits.contents_hash = hash_contents(memory, layout, code.address);
  }
  return traits;
}

}  // namespace sprof::python
