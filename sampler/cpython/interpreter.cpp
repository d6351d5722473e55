#include "sampler/cpython/interpreter.h"

#include <array>

#include "sampler/cpython/dynamic_symbols.h"

namespace sprof::python {
namespace {

// Py_Version exists from 3.11. Earlier versions are told apart by functions that they introduced.
uint64_t find_version(Memory& memory, const DynamicSymbols& symbols) {
  if (const uint64_t version = symbols.find("Py_Version")) return memory.word(version);
  if (symbols.find("PyType_GetQualName") != 0) return 0;
  if (symbols.find("Py_NewRef") != 0) return 0x030a0000;
  if (symbols.find("PyFrame_GetCode") != 0) return 0x03090000;
  if (symbols.find("Py_RunMain") != 0) return 0x03080000;
  return 0;
}

// Layouts still change between alphas and betas.
bool is_unfinished(uint64_t version) {
  const uint64_t level = (version >> 4) & 0xf;
  return level == 0xa || level == 0xb;
}

}  // namespace

std::optional<Interpreter> detect_interpreter(Memory& memory, uint64_t bias,
                                              uint64_t dynamic) noexcept {
  const DynamicSymbols symbols(memory, bias, dynamic);
  Interpreter interpreter;
  interpreter.code_address = symbols.find("PyEval_EvalCode");
  if (interpreter.code_address == 0) interpreter.code_address = symbols.find("PyPyEval_EvalCode");
  if (interpreter.code_address == 0) return std::nullopt;

  interpreter.version = find_version(memory, symbols);
  const uint64_t runtime = symbols.find("_PyRuntime");
  const auto minor = static_cast<uint32_t>((interpreter.version >> 16) & 0xff);
  // Before 3.13, tracing references puts two more pointers in front of every object.
  const bool wide_objects = minor < 13 && symbols.find("_Py_ForgetReference") != 0;
  std::array<std::byte, kDebugOffsetsSize> start;
  if (interpreter.version >> 24 != 3 || is_unfinished(interpreter.version) || wide_objects ||
      !memory.read(runtime, start.data(), start.size())) {
    return interpreter;
  }
  if (const auto layout = layout_for(minor, start)) {
    interpreter.runtime = runtime;
    interpreter.layout = *layout;
  }
  return interpreter;
}

}  // namespace sprof::python
