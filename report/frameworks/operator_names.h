// PyTorch's own names for what its C++ symbols do.
#pragma once

#include "report/model/profile.h"

namespace sprof::report {

// `add_Tensor` gives `aten::add`.
[[nodiscard]] std::string operator_name(std::string_view with_overload);

// Marks an operator, an autograd node or a frame of the dispatcher. `short_name` is the symbol's.
void recognize_native(Function& function, std::string_view short_name);

// Returns whether it is in a file that torch.compile wrote, and names it if so.
bool recognize_compiled(Function& function);

// Names torch.compile's CPU kernels as the generated code that calls them does, if that is still
// on this machine.
void name_fused_kernels(Profile& profile);

[[nodiscard]] inline bool is_autograd_node(const Function& function) {
  return function.kind == FunctionKind::kOperator &&
         function.operator_name.find("::") == std::string::npos;
}

}  // namespace sprof::report
