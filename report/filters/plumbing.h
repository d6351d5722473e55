#pragma once

#include "report/model/profile.h"

namespace sprof::report {

// Hides the frames by which the interpreter gets from one call to the next, and those of PyTorch's
// dispatcher. The interpreter's work at the leaf stays, as do the C methods that Python code calls
// by name.
class PlumbingFilter {
 public:
  explicit PlumbingFilter(const Profile& profile);

  // `stack` is root first.
  void apply(std::vector<uint32_t>& stack) const;

 private:
  enum class Role : uint8_t {
    kPython,
    kMethod,
    kCallHelper,   // Interpreter code that only passes a call on.
    kUnnamed,      // Interpreter code of unknown purpose.
    kInterpreter,  // Other interpreter code.
    kRuntime,      // libc and the loader.
    kMarker,       // Also Linux, and waits.
    kLibrary,      // This and the rest are native code of some library.
    kOperator,
    kBinding,  // From Python to an operator.
    kDispatcher,
  };

  static Role role_of(const Function& function);

  std::vector<Role> roles_;  // By frame.
};

}  // namespace sprof::report
