// Marks PyTorch's optimizer steps, batches, labels and outermost module calls.
#pragma once

namespace sprof::agent {

// The agent exports its hooks, which is enough unless it was loaded after PyTorch.
void install_step_hooks() noexcept;

}  // namespace sprof::agent
