#pragma once

namespace sprof::agent {

// From now on the recorder hears when the process exits, as it may be reaped before it is looked
// at.
void prepare_exit() noexcept;

}  // namespace sprof::agent
