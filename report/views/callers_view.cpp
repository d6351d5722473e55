#include <algorithm>
#include <map>

#include "report/naming/naming.h"
#include "report/naming/source_text.h"
#include "report/views/views.h"

namespace sprof::report {
namespace {

constexpr size_t kShownSteps = 12;

struct Caller {
  Weights weights;
  // The frames after the user's line, down to the match, with the weight of each such path.
  std::map<std::vector<uint32_t>, uint64_t> paths;
};

// The steps of a long path that say most are those at its two ends.
std::vector<std::string> describe_path(const Profile& profile, const std::vector<uint32_t>& path) {
  std::vector<std::string> steps;
  for (size_t i = 0; i < path.size(); ++i) {
    if (i < kShownSteps / 2 || path.size() - i <= kShownSteps / 2) {
      steps.push_back("> " + brief_label(profile, path[i]));
    } else if (i == kShownSteps / 2) {
      steps.push_back("  (" + std::to_string(path.size() - kShownSteps) + " more)");
    }
  }
  return steps;
}

}  // namespace

Table callers_of(const Selection& selection, const std::string& pattern) {
  const Profile& profile = selection.profile();
  const Metric metric = selection.metric();
  const std::vector<bool> matches = match_frames(profile, {pattern}, "--callers");
  Table table{"callers",
              "YOUR LINE, AND ITS MOST COMMON PATH TO THE MATCH",
              {"function", "file", "line", "path"}};
  table.self_is_total = true;

  std::map<uint32_t, Caller> callers;
  selection.for_each([&](std::span<const uint32_t> stack, const Entry& entry) {
    const auto match =
        std::find_if(stack.rbegin(), stack.rend(), [&](uint32_t frame) { return matches[frame]; });
    if (match == stack.rend()) return;
    // A recursive function is not its own caller.
    const auto line = std::find_if(match, stack.rend(), [&](uint32_t frame) {
      return profile.function_of(frame).is_users &&
             profile.frames[frame].function != profile.frames[*match].function;
    });
    const auto first_match =
        std::find_if(line.base(), match.base(), [&](uint32_t frame) { return matches[frame]; });
    Caller& caller = callers[line != stack.rend() ? *line : profile.no_users_frame];
    caller.weights += entry.weights;
    caller.paths[{line.base(), first_match + 1}] += entry.weights.of(metric);
    table.total += entry.weights;
  });

  SourceText sources(profile);
  for (const auto& [frame, caller] : callers) {
    if (!caller.weights.counts_for(metric)) continue;
    const std::vector<uint32_t>& path =
        std::ranges::max_element(caller.paths, {}, [](const auto& entry) {
          return entry.second;
        })->first;
    std::string joined;
    for (const uint32_t step : path)
      joined += (joined.empty() ? "" : ";") + frame_label(profile, step);
    const Function& function = profile.function_of(frame);
    const uint32_t line = profile.frames[frame].line;
    table.rows.push_back({.name = frame_label(profile, frame),
                          .self = caller.weights,
                          .total = caller.weights,
                          .values = {function.name, function.file, line, joined},
                          .label = brief_label(profile, frame),
                          .remark = sources.line(function.file, line),
                          .below = describe_path(profile, path),
                          .is_users = function.is_users});
  }
  sort_rows(table.rows, metric);
  return table;
}

}  // namespace sprof::report
