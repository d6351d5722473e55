#include "sampler/cpython/layout.h"

#include <algorithm>
#include <array>

namespace sprof::python {
namespace {

// Positions in _Py_DebugOffsets, counted in words. Fields are inserted between minor versions.
struct DebugOffsetsIndex {
  uint32_t interpreter_next, interpreter_threads, interpreter_gc, interpreter_gil;
  uint32_t thread_next, thread_frame, thread_id;
  uint32_t frame;  // Then previous, executable, instr_ptr, localsplus, owner, stackpointer, tlbc.
  uint32_t code;   // Then filename, name, qualname, linetable, firstlineno, 3 more, bytecode, tlbc.
  uint32_t object_type, bytes_data;
  uint32_t string;  // Then state, length, and the size of an ASCII string's header.
  uint32_t gc_collecting;
};

constexpr std::array<DebugOffsetsIndex, 3> kDebugOffsetsIndexes = {{
    {8, 9, 10, 14, 21, 23, 24, 28, 34, 45, 66, 67, 72},  // 3.13
    {8, 9, 11, 15, 24, 26, 27, 31, 39, 51, 76, 77, 82},  // 3.14
    {8, 9, 11, 15, 24, 26, 30, 39, 47, 59, 88, 89, 95},  // 3.15
}};

constexpr Layout fixed_layout(uint32_t minor) {
  Layout layout;
  layout.minor = minor;
  if (minor <= 10) {
    layout.runtime_interpreters = 32;
    layout.runtime_gil = minor == 8 ? 1152 : 352;
    layout.runtime_collecting = minor == 8 ? 544 : 0;
    layout.interpreter_threads = 8;
    layout.interpreter_collecting = minor == 8 ? 0 : 816;
    layout.interpreter_modules = minor == 8 ? 56 : 856;
    layout.thread_dict = 152;
    layout.thread_id = 176;
    layout.thread_top = 24;
    layout.frame_previous = 24;
    layout.frame_code = 32;
    layout.frame_position = minor == 10 ? 96 : 104;
    layout.frame_locals = minor == 10 ? 352 : 360;
    layout.frame_saved_stack = minor == 10 ? 80 : 72;
    layout.code_local_count = 28;
    layout.code_cell_names = 88;
    layout.code_cell_arguments = 96;
    layout.code_first_line = 40;
    layout.code_file = 104;
    layout.code_name = 112;
    layout.code_line_table = 120;
    return layout;
  }
  layout.runtime_interpreters = 40;
  layout.thread_top = 56;
  layout.frame_position = 56;
  layout.frame_locals = 72;
  layout.code_file = 112;
  layout.code_name = 128;
  layout.code_line_table = 136;
  if (minor == 11) {
    layout.frame_model = FrameModel::kEntryFlag;
    layout.runtime_gil = 360;
    layout.interpreter_threads = 16;
    layout.interpreter_collecting = 848;
    layout.interpreter_modules = 888;
    layout.thread_dict = 128;
    layout.thread_id = 152;
    layout.cframe_frame = 8;
    layout.frame_previous = 48;
    layout.frame_code = 32;
    layout.frame_entry = 68;
    layout.code_first_line = 72;
    layout.code_bytecode = 184;
    return layout;
  }
  layout.frame_model = FrameModel::kEntryCFrames;
  layout.interpreter_threads = 72;
  layout.interpreter_gil_pointer = 384;
  layout.interpreter_collecting = 312;
  layout.interpreter_modules = 944;
  layout.thread_dict = 112;
  layout.thread_id = 136;
  layout.frame_previous = 8;
  layout.frame_entry = 70;
  layout.code_first_line = 68;
  layout.code_version = 92;
  layout.code_bytecode = 192;
  layout.string_ascii_data = 40;
  layout.string_compact_data = 56;
  return layout;
}

std::optional<Layout> published_layout(uint32_t minor, Bytes runtime) {
  if (runtime.size() < kDebugOffsetsSize || !as_text(runtime).starts_with("xdebugpy")) {
    return std::nullopt;
  }
  const DebugOffsetsIndex& at = kDebugOffsetsIndexes[minor - 13];
  const auto word = [&](uint32_t index) { return load<uint32_t>(runtime.data(), index * 8UL); };
  Layout layout;
  layout.minor = minor;
  layout.frame_model = FrameModel::kEntryFrames;
  layout.free_threaded = word(2);
  layout.runtime_interpreters = word(5);
  layout.interpreter_next = word(at.interpreter_next);
  layout.interpreter_threads = word(at.interpreter_threads);
  layout.interpreter_gil_pointer = layout.free_threaded != 0 ? 0 : word(at.interpreter_gil);
  layout.interpreter_collecting = word(at.interpreter_gc) + word(at.gc_collecting);
  layout.interpreter_modules = word(at.interpreter_gc + 1);
  layout.thread_size = word(at.thread_next - 2);
  layout.thread_next = word(at.thread_next);
  layout.thread_id = word(at.thread_id);
  layout.thread_top = word(at.thread_frame);
  layout.frame_previous = word(at.frame + 1);
  layout.frame_code = word(at.frame + 2);
  layout.frame_position = word(at.frame + 3);
  layout.frame_locals = word(at.frame + 4);
  layout.frame_entry = word(at.frame + 5);
  layout.object_type = word(at.object_type);
  layout.code_file = word(at.code + 1);
  layout.code_name = word(at.code + 3);
  layout.code_line_table = word(at.code + 4);
  layout.code_first_line = word(at.code + 5);
  layout.code_version = layout.code_first_line + 24;
  layout.code_bytecode = word(at.code + 9);
  layout.string_state = word(at.string + 1);
  layout.string_ascii_data = word(at.string + 3);
  layout.string_compact_data = layout.string_ascii_data + 16;
  if (minor >= 14 && layout.free_threaded != 0) {
    layout.frame_bytecode_index = word(at.frame + 7);
    layout.code_thread_bytecodes = word(at.code + 10);
    layout.string_kind_shift = 8;
  }

  // A table with one field more or less fails these, as every later position is then off.
  const bool consistent =
      (word(1) >> 16) == (0x300 | minor) && layout.object_type == (word(2) != 0 ? 24 : 8) &&
      word(at.bytes_data) == layout.bytes_data() && word(at.string + 2) == layout.object_size() &&
      layout.string_state == layout.object_size() + 16 &&
      layout.string_ascii_data == layout.string_state + 8;
  return consistent && fields_fit_buffers(layout) ? std::optional(layout) : std::nullopt;
}

}  // namespace

uint32_t Layout::frame_size() const noexcept {
  if (frame_model == FrameModel::kObjects) return frame_position + 8;
  return std::max({frame_previous + 8, frame_code + 8, frame_position + 8, frame_entry + 1,
                   frame_bytecode_index + 4, frame_locals + 8});
}

uint32_t Layout::code_size() const noexcept {
  return 8 + std::max({code_file, code_name, code_line_table, code_version, code_thread_bytecodes});
}

bool fields_fit_buffers(const Layout& layout) noexcept {
  const uint32_t last_frame_field =
      std::max({layout.frame_previous, layout.frame_code, layout.frame_position, layout.frame_entry,
                layout.frame_bytecode_index, layout.frame_locals});
  const uint32_t last_code_field =
      std::max({layout.code_file, layout.code_name, layout.code_line_table, layout.code_first_line,
                layout.code_version, layout.code_thread_bytecodes});
  return last_frame_field <= Layout::kMaxFrameSize - 8 &&
         last_code_field <= Layout::kMaxCodeSize - 8;
}

std::optional<Layout> layout_for(uint32_t minor, Bytes runtime) noexcept {
  if (minor < kOldestMinor || minor > kNewestMinor) return std::nullopt;
  if (minor <= 12) return fixed_layout(minor);
  return published_layout(minor, runtime);
}

}  // namespace sprof::python
