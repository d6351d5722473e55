#pragma once

#include <elf.h>

#include "base/bytes.h"

namespace sprof {

// The GNU build id in the contents of an ELF note segment, or nothing. Async-signal-safe.
[[nodiscard]] inline Bytes find_build_id(Bytes notes) noexcept {
  while (const auto note = try_load<Elf64_Nhdr>(notes)) {
    const uint64_t value_offset = sizeof(Elf64_Nhdr) + round_up(note->n_namesz, 4);
    if (note->n_type == NT_GNU_BUILD_ID && c_string(slice(notes, sizeof(Elf64_Nhdr))) == "GNU") {
      return slice(notes, value_offset, note->n_descsz);
    }
    notes = slice(notes, value_offset + round_up(note->n_descsz, 4));
  }
  return {};
}

}  // namespace sprof
