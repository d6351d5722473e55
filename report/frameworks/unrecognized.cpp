#include "report/frameworks/unrecognized.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "report/frameworks/code_matcher.h"

namespace sprof::report {
namespace {

// A few stacks lack their callers in any recording.
constexpr uint64_t kLeastSamples = 10;
constexpr double kLeastMissedShare = 0.9;

// A bit for each phase, and one for operators.
using Parts = uint16_t;
constexpr size_t kOperators = kPhaseCount;

Parts bit_for(std::optional<Phase> phase) {
  return 1U << (phase ? static_cast<size_t>(*phase) : kOperators);
}

// Of a function, or of all those in a stack.
struct Signs {
  Parts ran = 0;
  Parts recognized = 0;
  bool is_exempt = false;  // It runs PyTorch's code in a way of its own.
  bool is_python = false;
};

Signs signs_of(const Function& function) {
  static const CodeMatcher kTelltales(telltale_code());
  Signs signs{.is_python = function.kind == FunctionKind::kPython};
  for (const KnownCode* row : kTelltales.rows_for(function)) signs.ran |= bit_for(row->role.phase);
  const CodeRole role = role_of(function);
  if (role.phase) signs.recognized = bit_for(role.phase);
  if (function.kind == FunctionKind::kOperator) signs.recognized = bit_for(std::nullopt);
  signs.is_exempt = role.phase == Phase::kImport || role.phase == Phase::kCompiling ||
                    role.phase == Phase::kShutdown || (role.tags & tag::kParallelWorker) != 0 ||
                    (signs.ran & bit_for(Phase::kUnknown)) != 0;
  return signs;
}

Signs called_from(const Signs& caller, const Signs& callee) {
  // Without Python, a thread may be a worker that does not know whom it works for.
  return {static_cast<Parts>(caller.ran | (caller.is_python ? callee.ran : 0)),
          static_cast<Parts>(caller.recognized | callee.recognized),
          caller.is_exempt || callee.is_exempt, caller.is_python || callee.is_python};
}

bool is_pytorch(const Function& function) {
  return function.library.starts_with("libtorch") || contains(function.file, "/torch/");
}

std::string describe(size_t part) {
  const std::string outcome =
      part == kOperators
          ? "operators were not recognized, so --by-op lacks them"
          : fmt::format("{} code was not recognized, so the phases and findings lack it",
                        name_of(Phase(part)));
  return fmt::format(
      "this PyTorch's {}; --by-line and --by-symbol still hold, and a "
      "newer sprof may know this version",
      outcome);
}

}  // namespace

std::vector<std::string> list_unrecognized(const Profile& profile) {
  if (std::ranges::none_of(profile.functions, is_pytorch)) return {};
  std::vector<Signs> by_function(profile.functions.size());
  std::ranges::transform(profile.functions, by_function.begin(), signs_of);
  std::vector<Signs> by_stack(profile.stacks.size());
  for (size_t id = 1; id < by_stack.size(); ++id) {
    const auto [parent, frame] = profile.stacks[id];
    by_stack[id] = called_from(by_stack[parent], by_function[profile.frames[frame].function]);
  }
  std::vector<std::string> sentences;
  for (size_t part = 0; part <= kOperators; ++part) {
    uint64_t ran_ns = 0;
    uint64_t missed_ns = 0;
    for (const Entry& entry : profile.entries) {
      const Signs& signs = by_stack[entry.stack];
      if (signs.is_exempt || (signs.ran >> part & 1) == 0) continue;
      ran_ns += entry.weights.wall_ns;
      if ((signs.recognized >> part & 1) == 0) missed_ns += entry.weights.wall_ns;
    }
    if (missed_ns >= kLeastSamples * sampling_period_ns(profile) &&
        ratio(missed_ns, ran_ns) >= kLeastMissedShare) {
      sentences.push_back(describe(part));
    }
  }
  return sentences;
}

}  // namespace sprof::report
