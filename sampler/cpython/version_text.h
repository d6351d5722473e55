#pragma once

#include <string>

#include "sampler/cpython/interpreter.h"

namespace sprof::python {

// Such as "3.9", "3.12.4" or "3.14.0t". Empty if unknown.
[[nodiscard]] inline std::string version_text(const Interpreter& interpreter) {
  if (interpreter.version == 0) return {};
  const auto part = [&](int shift) {
    return std::to_string((interpreter.version >> shift) & 0xff);
  };
  std::string text = part(24) + "." + part(16);
  if ((interpreter.version & 0xffff) != 0) text += "." + part(8);
  return interpreter.layout.free_threaded != 0 ? text + "t" : text;
}

}  // namespace sprof::python
