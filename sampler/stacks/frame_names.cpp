#include "sampler/stacks/frame_names.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "sampler/protocol/preload_name.h"
#include "sampler/stacks/openmp_symbols.h"
#include "sampler/stacks/thread_pools.h"
#include "symbolizer/demangle.h"

namespace sprof::sampler {
namespace {

constexpr std::string_view kGreenletSwitch = "[greenlet switch]";

Library library_of(std::string_view path) {
  constexpr std::string_view kSystemNames[] = {"libc.so", "libc-2", "libpthread", "[vdso]"};
  if (is_openmp_runtime(path)) return Library::kOpenMp;
  if (path.ends_with(agent::kAgentFileName)) return Library::kAgent;
  const auto is_its_name = [&](std::string_view name) { return base_name(path).starts_with(name); };
  return std::ranges::any_of(kSystemNames, is_its_name) ? Library::kSystem : Library::kOther;
}

// For the calls that the agent does not see.
bool waits_for_team(std::string_view name) {
  return name == "GOMP_barrier" || name == "GOMP_loop_end" || name == "GOMP_sections_end" ||
         name == "GOMP_parallel_end" || name == "__kmpc_barrier" ||
         name.starts_with("gomp_team_barrier_wait") || name == "__kmp_api_GOMP_barrier";
}

// Engine::thread_init or Engine::reentrant_thread_init.
bool starts_autograd_thread(std::string_view name) {
  return name.starts_with("_ZN5torch8autograd") && contains(name, "Engine") &&
         contains(name, "thread_init");
}

// A stripped build has no names for the functions that do the switching.
GreenletRole greenlet_role(std::string_view path, std::string_view name) {
  if (!base_name(path).starts_with("_greenlet.")) return GreenletRole::kNone;
  if (contains(name, "g_initialstub")) return GreenletRole::kRoot;
  return name.empty() || contains(name, "slp_") || contains(name, "g_switchstack")
             ? GreenletRole::kSwitch
             : GreenletRole::kNone;
}

// A wrapper and the function that it calls are one frame to whoever wrote that function.
void append(const NamedNativeFrame& frame, std::vector<NamedNativeFrame>& frames) {
  if (!frames.empty() && frame.wrapping > frames.back().wrapping) {
    const recording::Function& caller = frame.frame.symbol->function();
    const recording::Function& callee = frames.back().frame.symbol->function();
    if (caller.name == callee.name && caller.file == callee.file) {
      frames.back().wrapping = frame.wrapping;
      return;
    }
  }
  frames.push_back(frame);
}

}  // namespace

using recording::FunctionKind;

void FrameNames::add_native(const symbolizer::NativeFrame& frame, ProgramImage& image,
                            std::vector<NamedNativeFrame>& frames) {
  if (frame.mapping == nullptr) {
    const symbolizer::CodeNames::Entry* entry = image.generated_function(frame.address);
    NamedNativeFrame generated{
        {symbol_for(FunctionKind::kJit, entry != nullptr ? entry->name : "")}, frame.sp};
    generated.wrapping = entry != nullptr && entry->is_wrapper ? 1 : 0;
    return append(generated, frames);
  }
  symbolizer::Binary& binary = *frame.mapping->binary;
  const symbolizer::ElfAddress address = frame.elf_address();
  Named& named = functions_[{binary.serial(), frame.function.value}];
  if (!named.symbol) named = name_function(binary, frame.function);
  NamedNativeFrame result = named.traits;
  result.sp = frame.sp;
  if (named.cython != nullptr && frame.function) {
    const auto sources = named.cython->frames_at(binary, frame.function, address);
    for (const python::CythonFrame& source : sources) {
      result.frame = source.frame;
      result.wrapping = source.wrapping;
      append(result, frames);
    }
    if (!sources.empty()) return;
  }
  result.frame = {named.symbol.get(), address - frame.function};
  if (result.greenlet == GreenletRole::kSwitch)
    result.switch_marker = marker(kGreenletSwitch).symbol;
  frames.push_back(result);
}

python::CythonBinary* FrameNames::cython_of(symbolizer::Binary& binary,
                                            const python::BinaryRoles& roles) {
  if (!roles.is_extension()) return nullptr;
  const auto [entry, added] = cython_.try_emplace(binary.serial());
  if (added) {
    if (auto symbols = python::CythonSymbols::of(binary)) {
      entry->second =
          std::make_unique<python::CythonBinary>(binary, std::move(*symbols), line_budget_);
    }
  }
  return entry->second.get();
}

FrameNames::Named FrameNames::name_function(symbolizer::Binary& binary,
                                            symbolizer::ElfAddress start) {
  const python::BinaryRoles& roles = roles_.try_emplace(binary.serial(), binary).first->second;
  recording::Function function{
      roles.is_interpreter() ? FunctionKind::kInterpreter : FunctionKind::kNative,
      start ? binary.name_at(start) : "", binary.path(), binary.build_id(), start.value};
  NamedNativeFrame traits{.frame = {},
                          .in_interpreter = roles.is_interpreter(),
                          .is_eval = roles.is_eval(start, function.name),
                          .is_collector = roles.is_collector(start, function.name),
                          .library = library_of(binary.path()),
                          .is_barrier = waits_for_team(function.name),
                          .pool = pool_role(binary, function.name),
                          .starts_autograd_thread = starts_autograd_thread(function.name),
                          .greenlet = greenlet_role(binary.path(), function.name)};
  if (const std::string_view method = roles.method_name(binary, start, function.name);
      !method.empty()) {
    traits.greenlet = GreenletRole::kNone;
    function.kind = FunctionKind::kMethod;
    function.name = method;
  } else if (function.name.empty() && binary.is_plt(start)) {
    function.name = "[PLT]";
  } else if (const std::string unit = binary.unit_of(start, function.name); !unit.empty()) {
    function.name += symbolizer::kUnitSeparator + unit;
  }
  return {std::make_unique<recording::Symbol>(std::move(function)), traits,
          cython_of(binary, roles)};
}

recording::StackFrame FrameNames::system_frame(symbolizer::RuntimeAddress address) {
  if (!linux_symbols_) linux_symbols_.emplace();
  const std::string_view name = linux_symbols_->name_of(address);
  // No address is kept: it would reveal where Linux is loaded.
  return {name.empty() ? nullptr : symbol_for(FunctionKind::kKernel, name)};
}

recording::StackFrame FrameNames::marker(std::string_view name) {
  return {symbol_for(FunctionKind::kMarker, name)};
}

recording::StackFrame FrameNames::wait(std::string_view reason) {
  return {symbol_for(FunctionKind::kWait, reason)};
}

const recording::Symbol* FrameNames::symbol_for(FunctionKind kind, std::string_view name) {
  std::pair key(kind, std::string(name));
  auto entry = by_name_.find(key);
  if (entry == by_name_.end()) {
    entry = by_name_.emplace(key, recording::Symbol({kind, key.second})).first;
  }
  return &entry->second;
}

void FrameNames::limit_memory() {
  if (functions_.size() > 25'000) functions_.clear();
  if (by_name_.size() > 20'000) by_name_.clear();
  if (roles_.size() > 2'000) {
    roles_.clear();
    functions_.clear();
    cython_.clear();
    line_budget_ = kLineBudget;
  }
}

}  // namespace sprof::sampler
