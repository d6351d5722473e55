// Where CPython keeps the fields of objects that a stack walk does not need. The tests compare
// these with real headers.
#pragma once

#include "sampler/cpython/layout.h"

namespace sprof::python {

// Byte offsets. Zero means that this version has no such field.
struct ObjectLayout {
  uint32_t type_basic_size = 0;
  uint32_t type_flags = 0;
  uint32_t type_base = 0;
  uint32_t type_dict = 0;
  uint32_t type_dict_offset = 0;
  uint32_t type_shared_keys = 0;

  uint32_t dict_keys = 0;  // The values, if they are kept apart, follow.
  uint32_t values_items = 0;
  uint32_t tuple_items = 0;
  uint32_t set_mask = 0;  // The table follows.
  uint32_t method_self = 0;

  uint32_t function_code = 0;
  uint32_t function_closure = 0;
  uint32_t code_argument_count = 0;
  uint32_t code_names = 0;  // The constants come before them, and up to 3.10 the bytecode too.

  uint32_t generator_frame = 0;  // From 3.11 the frame itself, and before that a pointer.
  uint32_t frame_stack = 0;      // Before 3.11 its base, then its height, and from 3.14 its top.

  explicit constexpr ObjectLayout(const Layout& layout) noexcept {
    const uint32_t minor = layout.minor;
    const uint32_t header = layout.object_type + 8;
    type_basic_size = header + 16;
    type_flags = header + 152;
    type_base = header + 240;
    type_dict = header + 248;
    type_dict_offset = header + 272;
    if (minor >= 11) type_shared_keys = header + (minor == 11 ? 856 : 864) + (minor >= 15 ? 8 : 0);
    dict_keys = header + 16;
    values_items = minor >= 13 ? 8 : 0;
    tuple_items = header + (minor >= 14 ? 16 : 8);
    set_mask = header + 16;
    method_self = header + 8;
    function_code = header + (minor <= 9 ? 0 : 32);
    function_closure = header + (minor <= 9 ? 32 : 56);
    code_argument_count = minor <= 10 ? header : header + (minor == 11 ? 40 : 36);
    code_names = header + (minor <= 10 ? 48 : 16);
    generator_frame = minor <= 10 ? header : header + (minor == 11 ? 64 : 56);
    frame_stack = 64;
  }
};

}  // namespace sprof::python
