#pragma once

namespace sprof::agent {

// From now on the recorder hears when the process exits, as it may be reaped before it is looked
// at.
void prepare_exit() noexcept;

// See GpuLink.
void call_at_immediate_exit(void (*function)()) noexcept;

}  // namespace sprof::agent
