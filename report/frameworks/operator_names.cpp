#include "report/frameworks/operator_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "base/files.h"
#include "base/text.h"

namespace sprof::report {
namespace {

constexpr std::string_view kFusedPrefix = "inductor::kernel_";
constexpr std::string_view kCompiledLibrary = "torch.compile";

// Overloads that start with a capital are told by that. These are the others, each before
// any that it ends with.
constexpr std::string_view kOverloads[] = {"_periodic_alpha_beta",
                                           "_atol_rtol_tensor",
                                           "_periodic_alpha",
                                           "_comp_plain",
                                           "_crow_col",
                                           "_ccol_row",
                                           "_tensor_qparams",
                                           "_memory_format",
                                           "_dtype_layout",
                                           "_other_scalar",
                                           "_self_scalar",
                                           "_value_reduce",
                                           "_padding_idx",
                                           "_output_mask",
                                           "_atol_rtol",
                                           "_using_ints",
                                           "_grad_input",
                                           "_correction",
                                           "_deprecated",
                                           "_tensor_lr",
                                           "_generator",
                                           "_quantized",
                                           "_names_dim",
                                           "_x_scalar",
                                           "_n_scalar",
                                           "_periodic",
                                           "_sections",
                                           "_decimals",
                                           "_no_stats",
                                           "_indexing",
                                           "_dim_max",
                                           "_dim_min",
                                           "_dimname",
                                           "_padding",
                                           "_indices",
                                           "_tensors",
                                           "_source",
                                           "_output",
                                           "_values",
                                           "_scalar",
                                           "_result",
                                           "_stable",
                                           "_center",
                                           "_device",
                                           "_reduce",
                                           "_inverse",
                                           "_dtype",
                                           "_input",
                                           "_array",
                                           "_other",
                                           "_unary",
                                           "_value",
                                           "_float",
                                           "_start",
                                           "_sizes",
                                           "_dims",
                                           "_data",
                                           "_self",
                                           "_from",
                                           "_step",
                                           "_size",
                                           "_mode",
                                           "_sign",
                                           "_out",
                                           "_int",
                                           "_dim",
                                           "_vec",
                                           "_two",
                                           "_msg",
                                           "_src",
                                           "_low",
                                           "_all",
                                           "_dx",
                                           "_to",
                                           "_x",
                                           "_a",
                                           "_b",
                                           "_p",
                                           "_m"};

// Endings of operators' own names that look like overloads.
constexpr std::string_view kWholeEndings[] = {
    "_with_indices",  "_with_sizes",     "_with_dims",        "_and_tensors",
    "_backward_data", "_backward_input", "_backward_reduce",  "scatter_reduce",
    "index_reduce",   "segment_reduce",  "broadcast_to",      "broadcast_tensors",
    "_dense_tensors", "_grid_generator", "_affine_quantized", "_copy_from",
    "_along_dim",     "_except_dim",     "_batch_dim",        "unique_dim",
    "dense_dim",      "tril_indices",    "triu_indices",      "col_indices",
    "row_indices",    "_to_size",        "_same_size",        "sym_size",
    "_set_to",        "set_data",        "get_device",        "_get_values",
    "assert_scalar",  "_resize_output",  "_tensor_size"};

constexpr std::string_view kDispatcherPrefixes[] = {
    "c10::impl::wrap_kernel_functor",
    "c10::impl::make_boxed_from_unboxed",
    "c10::impl::call_functor",
    "c10::impl::BoxedKernelWrapper",
    "c10::impl::OperatorEntry::lookup",
    "c10::impl::detail::WrapFunction",
    "c10::impl::detail::with_",
    "c10::impl::boxArgs",
    "c10::Dispatcher::call",
    "c10::Dispatcher::redispatch",
    "c10::callUnboxedKernelFunction",
    "c10::KernelFunction::",
    "c10::BoxedKernel::",
    "c10::OperatorHandle::",
    "c10::TypedOperatorHandle::",
    "c10::DispatchKeyExtractor::",
    "c10::detail::CaptureKernelCall",
    "at::wrapper_",
    "at::redispatch::",
    "at::autocast::WrapFunction",
    "torch::autograd::VariableType::",
    "torch::ADInplaceOrView::",
    "torch::autograd::TypeError_to_NotImplemented_",
    "torch::autograd::Node::operator()",
    "torch::autograd::basicAutogradNotImplementedFallback"};

// What lies between `prefix` and `suffix`; empty if `text` lacks either.
std::string_view between(std::string_view text, std::string_view prefix, std::string_view suffix) {
  if (!text.starts_with(prefix)) return {};
  text.remove_prefix(prefix.size());
  return text.ends_with(suffix) ? text.substr(0, text.size() - suffix.size()) : std::string_view();
}

std::string node_name(std::string_view symbol) {
  for (const std::string_view suffix : {"::apply", "_apply_functional"}) {
    const std::string_view name = between(symbol, "torch::autograd::generated::", suffix);
    if (!name.empty() && !contains(name, "::")) return std::string(name);
  }
  const std::string_view name = between(symbol, "torch::autograd::", "::apply");
  if (name == "PyNode") return "PythonFunctionBackward";
  if (name == "AccumulateGrad" || name == "CopyBackwards" || name == "CopySlices" ||
      name == "CppNode") {
    return std::string(name);
  }
  return {};
}

// Inductor keeps `cXY….py` and `cXY….so` in a directory `XY`, wherever its cache is. Empty for any
// other file.
std::string_view inductor_key(std::string_view path) {
  constexpr size_t kKeySize = 52;
  const std::string_view name = base_name(path);
  return name.starts_with('c') && name.find('.') == kKeySize &&
                 base_name(directory_name(path)) == name.substr(1, 2)
             ? name.substr(0, 7)
             : std::string_view();
}

// With graph partitions, `Runner.call` leaves the launches to `partition_0`, `partition_1`, ….
bool runs_graph(std::string_view name) {
  const std::string_view number = between(name, "partition_", "");
  return name == "call" || name.ends_with(".call") ||
         (!number.empty() && number.find_first_not_of("0123456789") == std::string_view::npos);
}

}  // namespace

std::string operator_name(std::string_view name) {
  for (size_t at = name.starts_with("_cast_") ? 6 : 1; at + 1 < name.size(); ++at) {
    if (name[at] == '_' && std::isupper(static_cast<unsigned char>(name[at + 1])) != 0) {
      name = name.substr(0, at);
    }
  }
  const auto ends = [&](std::string_view ending) { return name.ends_with(ending); };
  while (std::ranges::none_of(kWholeEndings, ends)) {
    const auto* overload = std::ranges::find_if(kOverloads, ends);
    if (overload == std::end(kOverloads) || name.size() <= overload->size() + 1) break;
    name.remove_suffix(overload->size());
  }
  return "aten::" + std::string(name);
}

void recognize_native(Function& function, std::string_view short_name) {
  if (const std::string_view key = inductor_key(function.file); !key.empty()) {
    function.short_file = function.library = kCompiledLibrary;
    if (short_name == "kernel") function.operator_name = fmt::format("{}{}", kFusedPrefix, key);
  }
  // The first frame may have gone in a tail call.
  for (const std::string_view suffix : {"::call", "::redispatch"}) {
    const std::string_view name = between(short_name, "at::_ops::", suffix);
    if (!name.empty()) function.operator_name = operator_name(name);
  }
  if (function.operator_name.empty()) function.operator_name = node_name(short_name);
  if (!function.operator_name.empty()) function.kind = FunctionKind::kOperator;
  function.is_dispatcher = starts_with_any(short_name, kDispatcherPrefixes);
}

bool recognize_compiled(Function& function) {
  const std::string_view key = inductor_key(function.file);
  if (key.empty()) return false;
  function.library = fmt::format("Python: {}", kCompiledLibrary);
  function.short_file = fmt::format("inductor/{}.py", key);
  if (runs_graph(function.name)) function.name = "[compiled graph]";
  return true;
}

void name_fused_kernels(Profile& profile) {
  const auto is_unnamed = [](const Function& function) {
    return function.name.starts_with(kFusedPrefix);
  };
  if (std::ranges::none_of(profile.functions, is_unnamed)) return;
  // The cache is written during the run, so these files are always newer than the recording. Their
  // names are hashes of their text.
  std::map<std::string, std::string> texts;
  for (const StackNode& node : profile.stacks) {
    Function& kernel = profile.functions[profile.frames[node.frame].function];
    if (!is_unnamed(kernel)) continue;
    const StackNode* caller = &node;
    while (caller->parent != 0 &&
           profile.function_of(caller->frame).kind != FunctionKind::kPython) {
      caller = &profile.stacks[caller->parent];
    }
    const std::string& file = profile.function_of(caller->frame).file;
    if (inductor_key(file).empty()) continue;
    const auto [text, added] = texts.try_emplace(file);
    if (added) text->second = read_file(file).value_or("");
    std::string_view rest = text->second;
    for (uint32_t line = 1; line < profile.frames[caller->frame].line && !rest.empty(); ++line)
      take_until(rest, '\n');
    std::string_view line = take_until(rest, '\n');
    const std::string_view callee = trim(take_until(line, '('));
    if (callee.starts_with("cpp_"))
      kernel.name = kernel.operator_name = fmt::format("inductor::{}", callee);
  }
}

}  // namespace sprof::report
