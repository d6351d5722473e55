#include "report/frameworks/kernel_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "symbolizer/demangle.h"

namespace sprof::report {
namespace {

using recording::FunctionKind;

constexpr std::pair<std::string_view, std::string_view> kStallWords[] = {
    {"barrier", "barrier, for the rest of the block"},
    {"branch_resolving", "branch"},
    {"dispatch_stall", "dispatcher busy"},
    {"drain", "stores finishing at exit"},
    {"gmma", "tensor cores"},
    {"imc_miss", "constant cache miss"},
    {"lg_throttle", "too many memory requests"},
    {"long_scoreboard", "global memory"},
    {"math_pipe_throttle", "math units busy"},
    {"membar", "memory fence"},
    {"mio_throttle", "too many shared memory or special function requests"},
    {"misc", "other"},
    {"no_instruction", "instruction fetch"},
    {"no_instructions", "instruction fetch"},
    {"not_selected", "ready, while another warp ran"},
    {"short_scoreboard", "shared memory or a special function"},
    {"sleeping", "sleeping"},
    {"tex_throttle", "too many texture requests"},
    {"wait", "the previous instruction's result"},
    {"warpgroup_arrive", "the rest of the warp group"},
};

std::string stall_name(std::string_view reason) {
  if (reason == "selected") return "[executing]";
  for (const auto& [name, words] : kStallWords) {
    if (name == reason) return fmt::format("[stall: {}]", words);
  }
  return fmt::format("[stall: {}]", reason);
}

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

// Whether a word among template arguments could say what the kernel does.
bool is_telling(std::string_view word, std::string_view next) {
  constexpr std::string_view kTypes[] = {"unsigned",      "double",
                                         "operator",      "lambda",
                                         "anonymous",     "namespace",
                                         "signed",        "complex",
                                         "Float16",       "BFloat",
                                         "__half",        "__nv_",
                                         "Tensor",        "Scalar",
                                         "Offset",        "Trivial",
                                         "Load",          "Store",
                                         "gpu_kernel",    "Array",
                                         "func_wrapper",  "ReduceOp",
                                         "AUnaryFunctor", "BUnaryFunctor",
                                         "BinaryFunctor", "integral_constant",
                                         "OpaqueType",    "float",
                                         "policy_hub",    "ScanTileState"};
  // A scope, or the type of a parameter or of an enum's value.
  if (next.starts_with("::") || next.starts_with(')')) return false;
  if (word.ends_with("_traits") || word.ends_with("Metadata")) return false;
  return word.size() > 5 && std::isdigit(static_cast<unsigned char>(word[0])) == 0 &&
         std::ranges::none_of(kTypes, [&](auto type) { return word.starts_with(type); });
}

// One template, such as PyTorch's element-wise kernel, serves hundreds of operations.
std::string kernel_name(const std::string& symbol) {
  std::string name = symbolizer::short_name(symbol);
  const std::string full = symbolizer::full_name(symbol);
  std::string_view rest = full;
  rest.remove_prefix(std::min(rest.size(), rest.find('<')));
  for (int depth = 0; !rest.empty();) {
    const auto length =
        static_cast<size_t>(std::ranges::find_if_not(rest, is_word_letter) - rest.begin());
    if (is_telling(rest.substr(0, length), rest.substr(length))) {
      return fmt::format("{}<{}>", name, rest.substr(0, length));
    }
    if (rest[0] == '<') ++depth;
    if (rest[0] == '>' && --depth == 0) break;
    rest.remove_prefix(std::max<size_t>(length, 1));
  }
  return name;
}

}  // namespace

std::string gpu_name(const recording::Function& recorded, bool full_names) {
  if (recorded.kind == FunctionKind::kGpuStall) return stall_name(recorded.name);
  std::string_view offset = recorded.name;
  const std::string symbol(take_until(offset, '+'));
  const std::string name = full_names ? symbolizer::full_name(symbol) : kernel_name(symbol);
  return offset.empty() ? name : fmt::format("{}+{}", name, offset);
}

}  // namespace sprof::report
