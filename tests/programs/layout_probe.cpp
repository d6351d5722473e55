// Loaded into a Python, prints the layout that sprof takes it to have. header_layout.c.in prints
// the same from that Python's headers.
#include <link.h>

#include <cstdio>

#include "sampler/python/interpreter.h"

namespace {

class TrustingMemory final : public sprof::Memory {
 public:
  size_t gather(std::span<const sprof::MemoryRange> ranges, void* out) noexcept override {
    size_t size = 0;
    for (const sprof::MemoryRange& range : ranges) {
      std::memcpy(static_cast<char*>(out) + size, sprof::to_pointer(range.address), range.size);
      size += range.size;
    }
    return size;
  }
};

void print(const sprof::python::Layout& layout) {
#define PRINT(field) std::printf("%s %u\n", #field, layout.field)
  PRINT(runtime_interpreters), PRINT(runtime_gil), PRINT(runtime_collecting);
  PRINT(interpreter_next), PRINT(interpreter_threads), PRINT(interpreter_gil_pointer);
  PRINT(interpreter_collecting), PRINT(thread_next), PRINT(thread_id), PRINT(thread_top);
  PRINT(cframe_frame), PRINT(frame_previous), PRINT(frame_code), PRINT(frame_position);
  PRINT(frame_saved_stack);
  PRINT(frame_entry), PRINT(frame_bytecode_index), PRINT(object_type), PRINT(object_size());
  PRINT(type_name()), PRINT(bytes_data()), PRINT(code_first_line), PRINT(code_version);
  PRINT(code_file), PRINT(code_name), PRINT(code_line_table), PRINT(code_bytecode);
  PRINT(code_thread_bytecodes), PRINT(string_state), PRINT(string_kind_shift);
  PRINT(string_ascii_data), PRINT(string_compact_data), PRINT(frame_locals), PRINT(code_flags());
  PRINT(code_local_count), PRINT(code_cell_names), PRINT(code_cell_arguments);
  PRINT(cell_contents()), PRINT(kCodeTakesAnyArguments);
  if (layout.free_threaded == 0) PRINT(kGilHolder), PRINT(kGilLocked), PRINT(kGilSize);
}

}  // namespace

extern "C" void print_layout() {
  TrustingMemory memory;
  for (const link_map* link = _r_debug.r_map; link != nullptr; link = link->l_next) {
    const auto found =
        sprof::python::detect_interpreter(memory, link->l_addr, sprof::address_of(link->l_ld));
    if (found && found->readable()) return print(found->layout);
  }
}
