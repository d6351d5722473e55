#include "report/filters/plumbing.h"

#include <algorithm>

#include "base/text.h"
#include "report/naming/naming.h"

namespace sprof::report {
namespace {

bool is_call_helper(std::string_view name) {
  constexpr std::string_view kParts[] = {"vectorcall",  "Vectorcall",    "VectorCall",
                                         "FastCall",    "PyObject_Call", "PyCFunction_Call",
                                         "MakeTpCall",  "PyEval_Eval",   "PyEval_Vector",
                                         "_TAIL_CALL_", "_StackRef"};
  constexpr std::string_view kNames[] = {
      "cfunction_call", "cfunction_call_varargs", "call_function",
      "do_call_core",   "function_code_fastcall", "type_call",
      "slot_tp_call",   "wrapperdescr_call",      "object_vacall"};
  return std::ranges::any_of(kParts, [&](std::string_view part) { return contains(name, part); }) ||
         std::ranges::count(kNames, name) != 0;
}

}  // namespace

PlumbingFilter::Role PlumbingFilter::role_of(const Function& function) {
  switch (function.kind) {
    case FunctionKind::kPython:
      return Role::kPython;
    case FunctionKind::kMethod:
      // The import system runs every file through these.
      return function.name == "builtins.exec" || function.name == "builtins.__import__"
                 ? Role::kCallHelper
                 : Role::kMethod;
    case FunctionKind::kInterpreter:
      if (is_call_helper(function.name) || function.name == "[PLT]") return Role::kCallHelper;
      return function.unnamed ? Role::kUnnamed : Role::kInterpreter;
    case FunctionKind::kMarker:
    case FunctionKind::kWait:
    case FunctionKind::kKernel:
      return Role::kMarker;
    case FunctionKind::kModuleClass:
      return Role::kDispatcher;
    case FunctionKind::kOperator:
      return Role::kOperator;
    case FunctionKind::kJit:
      // The trampolines of `python -X perf`.
      return function.name.starts_with("py::") ? Role::kCallHelper : Role::kLibrary;
    default:
      if (function.has(trait::kDispatcher)) return Role::kDispatcher;
      // Cython has its own copies of the interpreter's.
      if (function.name.starts_with("__Pyx_") && is_call_helper(function.name)) {
        return Role::kCallHelper;
      }
      if (function.has(trait::kBinding)) return Role::kBinding;
      return is_c_library(function.library) || function.name == "_start" ? Role::kRuntime
                                                                         : Role::kLibrary;
  }
}

PlumbingFilter::PlumbingFilter(const Profile& profile) {
  std::vector<Role> by_function(profile.functions.size());
  std::ranges::transform(profile.functions, by_function.begin(), role_of);
  for (const Frame& frame : profile.frames) roles_.push_back(by_function[frame.function]);
}

void PlumbingFilter::apply(std::vector<uint32_t>& stack) const {
  const auto is_python = [&](uint32_t frame) { return roles_[frame] == Role::kPython; };
  const auto first_python = std::ranges::find_if(stack, is_python);
  const bool has_python = first_python != stack.end();

  // From the leaf up, moving the frames that stay toward the end.
  auto kept = stack.end();
  bool leads_to_python = false;
  bool leads_to_named_call = false;  // Straight to a method or an extension's function.
  bool is_leaf = true;
  for (auto frame = stack.end(); frame != stack.begin();) {
    const Role role = roles_[*--frame];
    bool hide = false;
    if (role == Role::kCallHelper) hide = !is_leaf;
    if (role == Role::kUnnamed) hide = leads_to_python || leads_to_named_call;
    if (role == Role::kInterpreter) hide = leads_to_python;
    if (role == Role::kRuntime) hide = frame < first_python;
    hide &= has_python;
    const bool leads_to_operator = kept != stack.end() && roles_[*kept] == Role::kOperator;
    if (role == Role::kBinding) hide = leads_to_operator;
    // An operator has a frame for each of its passes through the dispatcher.
    if (role == Role::kOperator) hide = leads_to_operator && *kept == *frame;
    if (!hide && role != Role::kDispatcher) *--kept = *frame;

    leads_to_python |= role == Role::kPython;
    if (role == Role::kMethod || role >= Role::kLibrary) leads_to_named_call = true;
    if (role == Role::kInterpreter) leads_to_named_call = false;
    is_leaf &= role == Role::kMarker;
  }
  stack.erase(stack.begin(), kept);
}

}  // namespace sprof::report
