#include "sampler/agent/core/slots.h"

#include <linux/futex.h>

#include "sampler/agent/core/system.h"

namespace sprof::agent {
namespace {

// Has Linux add zero to the word, atomically.
bool is_writable(uint64_t address) {
  uint32_t unused = 0;
  return system_call(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0L, 0L, address,
                     FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_NE, 0)) != -EFAULT;
}

}  // namespace

void replace_in_slot(uint64_t slot, bool ends_read_only, uint64_t function,
                     uint64_t wrapper) noexcept {
  const uint64_t page = slot - slot % kPageSize;
  // Until the loader has protected the page it is still writing there, and we may not protect it.
  if (is_writable(slot) == ends_read_only) return;
  if (ends_read_only && system_call(SYS_mprotect, page, kPageSize, PROT_READ | PROT_WRITE) != 0) {
    return;
  }
  std::atomic_ref(*to_pointer<uint64_t>(slot)).compare_exchange_strong(function, wrapper);
  if (ends_read_only) system_call(SYS_mprotect, page, kPageSize, PROT_READ);
}

}  // namespace sprof::agent
