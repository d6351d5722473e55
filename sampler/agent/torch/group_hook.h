// Tells the recorder this process's rank when it joins torch.distributed's default group.
#pragma once

namespace sprof::agent {

// The agent exports its hook, which is enough unless it was loaded after PyTorch.
void install_group_hook() noexcept;

}  // namespace sprof::agent
