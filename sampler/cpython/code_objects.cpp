#include "sampler/cpython/code_objects.h"

#include <algorithm>

#include "base/hash.h"

namespace sprof::python {
namespace {

struct StringShape {
  uint64_t length;
  uint32_t character_size;
  uint32_t data_offset;
  bool compact;
};

StringShape string_shape(const Layout& layout, const std::byte* header) {
  const uint32_t state = load<uint32_t>(header, layout.string_state) >> layout.string_kind_shift;
  const bool compact = (state & 8) != 0;
  const bool ascii = (state & 16) != 0;
  return {load<uint64_t>(header, layout.object_size()), state & 7,
          compact && ascii ? layout.string_ascii_data : layout.string_compact_data, compact};
}

uint64_t hash_string(const Layout& layout, Bytes object, uint64_t seed) {
  const StringShape shape = string_shape(layout, object.data());
  return hash_bytes(slice(object, shape.data_offset,
                          shape.compact ? shape.length * shape.character_size : sizeof(uint64_t)),
                    seed + shape.length);
}

}  // namespace

void CodeReader::read(Memory& memory, const Layout& layout, std::span<CodeObject> codes) noexcept {
  for (size_t done = 0; done < codes.size(); done += kBatchSize) {
    const std::span batch = codes.subspan(done, std::min(kBatchSize, codes.size() - done));
    read_headers(memory, layout, batch);
    if (layout.code_version == 0) mix_in_contents(memory, layout, batch);
  }
}

void CodeReader::read_headers(Memory& memory, const Layout& layout,
                              std::span<CodeObject> codes) noexcept {
  const size_t size = layout.code_size();
  for (size_t i = 0; i < codes.size(); ++i) ranges_[i] = {codes[i].address, size};
  memory.gather_or_zero({ranges_.data(), codes.size()}, buffer_.data());

  const std::byte* header = buffer_.data();
  for (CodeObject& code : codes) {
    const auto field = [&](uint32_t offset) {
      return offset != 0 ? load<uint64_t>(header, offset) : 0;
    };
    code.file = field(layout.code_file);
    code.name = field(layout.code_name);
    code.line_table = field(layout.code_line_table);
    code.bytecode_size = 2 * field(layout.object_size());
    code.thread_bytecodes = field(layout.code_thread_bytecodes);
    code.first_line = load<int32_t>(header, layout.code_first_line);
    code.flags = load<uint32_t>(header, layout.code_flags());
    const std::array<uint64_t, 5> traits = {
        code.address, code.file, code.name, code.line_table,
        field(layout.code_version) << 32 | static_cast<uint32_t>(code.first_line)};
    code.identity = is_code_type(memory, layout, field(layout.object_type))
                        ? hash_bytes(bytes_of(traits)) | 1
                        : 0;
    header += size;
  }
}

// Before 3.12 code objects have no version number, and a loop that compiles and frees code gets
// the same addresses back for the object and for its strings. Only their text differs.
void CodeReader::mix_in_contents(Memory& memory, const Layout& layout,
                                 std::span<CodeObject> codes) noexcept {
  size_t count = 0;
  uint64_t last_file = 0;
  for (const CodeObject& code : codes) {
    if (code.identity == 0) continue;
    if (code.file != last_file || count == 0) ranges_[count++] = {code.file, kFileProbeSize};
    last_file = code.file;
    ranges_[count++] = {code.name, kProbeSize};
    ranges_[count++] = {code.line_table, kProbeSize};
  }
  memory.gather_or_zero({ranges_.data(), count}, buffer_.data());

  const std::byte* next = buffer_.data();
  uint64_t file_hash = 0;
  for (CodeObject& code : codes) {
    if (code.identity == 0) continue;
    if (code.file != last_file || next == buffer_.data()) {
      file_hash = hash_string(layout, {next, kFileProbeSize}, 0);
      next += kFileProbeSize;
    }
    last_file = code.file;
    const uint64_t hash = hash_string(layout, {next, kProbeSize}, code.identity ^ file_hash);
    const Bytes table(next + kProbeSize, kProbeSize);
    const auto table_size = load<uint64_t>(table.data(), layout.object_size());
    code.identity =
        hash_bytes(slice(table, layout.bytes_data(), table_size), hash + table_size) | 1;
    next += 2 * kProbeSize;
  }
}

// By name, as a program that embeds Python may hold its own copy of PyCode_Type.
bool CodeReader::is_code_type(Memory& memory, const Layout& layout, uint64_t type) noexcept {
  if (code_type_ == 0) {
    const auto name = memory.read<std::array<char, 5>>(memory.word(type + layout.type_name()));
    if (name == std::array{'c', 'o', 'd', 'e', '\0'}) code_type_ = type;
  }
  return type != 0 && type == code_type_;
}

Contents locate_string(Memory& memory, const Layout& layout, uint64_t string,
                       uint64_t limit) noexcept {
  std::array<std::byte, 64> header;
  if (!memory.read(string, header.data(), layout.string_state + 4)) return {};
  const StringShape shape = string_shape(layout, header.data());
  if (shape.character_size != 1 && shape.character_size != 2 && shape.character_size != 4) {
    return {};
  }
  const uint64_t data = string + shape.data_offset;
  return {{shape.compact ? data : memory.word(data),
           std::min(shape.length, limit) * shape.character_size},
          shape.character_size};
}

Contents locate_bytes(Memory& memory, const Layout& layout, uint64_t bytes,
                      uint64_t limit) noexcept {
  return {
      {bytes + layout.bytes_data(), std::min(memory.word(bytes + layout.object_size()), limit)}};
}

}  // namespace sprof::python
