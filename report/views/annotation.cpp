#include "report/views/annotation.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "report/filters/pattern.h"
#include "report/naming/naming.h"
#include "report/views/excerpt.h"
#include "report/views/gpu_views.h"

namespace sprof::report {
namespace {

enum Language { kPython, kNative, kGpu, kNone };

Language language_of(const Function& function) {
  if (function.kind == FunctionKind::kPython) return kPython;
  if (function.kind == FunctionKind::kGpuSource) return kGpu;
  const bool is_own_code =
      function.is_code() && !function.is_on_gpu() && function.kind != FunctionKind::kKernel;
  return is_own_code ? kNative : kNone;
}

class Annotator {
 public:
  Annotator(const Profile& profile, const std::vector<bool>& matches)
      : profile_(profile), matches_(matches), places_(profile.frames.size()) {}

  void add(std::span<const uint32_t> stack, const Weights& weights) {
    const bool in_matching_kernel = std::ranges::any_of(stack, [&](uint32_t frame) {
      return matches_[frame] && profile_.function_of(frame).is_gpu_work();
    });
    const bool stalls = profile_.function_of(stack.back()).kind == FunctionKind::kGpuStall;
    met_.clear();
    std::array<bool, kNone + 1> has_callee{};
    for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
      const Language language = language_of(profile_.function_of(*frame));
      const bool is_innermost = !std::exchange(has_callee[language], true);
      const bool is_wanted = matches_[*frame] || (in_matching_kernel && language == kGpu);
      if (!is_wanted || profile_.frames[*frame].line == 0) continue;
      const auto [file, line] = place_of(*frame);
      if (stalls && language == kGpu && met_.empty()) {
        line->gpu_ns_by_stall[profile_.frames[stack.back()].function] += weights.gpu_ns;
      }
      if (is_innermost) line->self += weights;
      // However often a stack passes through a line or a file, it counts there once.
      for (Weights* total : {&total_, &file->total, &line->total}) {
        if (met_.insert(total).second) *total += weights;
      }
    }
  }

  Annotation finish(Metric metric) {
    Annotation annotation{{}, total_};
    for (auto& [path, file] : files_) {
      file.path = path;
      annotation.files.push_back(std::move(file));
    }
    std::ranges::stable_sort(annotation.files, std::greater(),
                             [&](const AnnotatedFile& file) { return file.total.of(metric); });
    return annotation;
  }

 private:
  using Place = std::pair<AnnotatedFile*, AnnotatedLine*>;

  Place place_of(uint32_t frame) {
    if (places_[frame].first != nullptr) return places_[frame];
    AnnotatedFile& file = files_[source_file(profile_, frame)];
    const auto line = file.lines.try_emplace(profile_.frames[frame].line, AnnotatedLine{frame});
    return places_[frame] = {&file, &line.first->second};
  }

  const Profile& profile_;
  const std::vector<bool>& matches_;
  std::vector<Place> places_;  // By frame.
  std::map<std::string, AnnotatedFile> files_;
  Weights total_;
  std::set<const Weights*> met_;  // By the current stack.
};

}  // namespace

std::vector<bool> match_source(const Profile& profile, const std::string& pattern) {
  std::vector<bool> matches = match_frames(profile, {pattern}, "--source");
  // A filter finds a file only inside a label, where $ cannot match, and no C++ file at all.
  std::map<std::string_view, bool> files;
  try {
    const Pattern expression(pattern, "--source");
    for (uint32_t frame = 0; frame < matches.size(); ++frame) {
      if (profile.frames[frame].line == 0) continue;
      const Function& function = profile.function_of(frame);
      const std::string& file = function.kind == FunctionKind::kPython
                                    ? function.short_file
                                    : source_file(profile, frame);
      const auto [known, added] = files.try_emplace(file);
      if (added) known->second = expression.is_found_in(file);
      if (known->second) matches[frame] = true;
    }
  } catch (const Error&) {
    return matches;  // It is a function's very name, or match_frames would have refused it.
  }
  return matches;
}

bool is_gpu_code(const Profile& profile, const std::vector<bool>& matches) {
  bool found = false;
  for (uint32_t frame = 0; frame < matches.size(); ++frame) {
    if (!matches[frame]) continue;
    if (profile.function_of(frame).kind == FunctionKind::kPython) return false;
    found |= profile.function_of(frame).is_on_gpu();
  }
  return found;
}

Annotation annotate(const Selection& selection, const std::vector<bool>& matches) {
  Annotator annotator(selection.profile(), matches);
  // Many threads share a stack, which is worth expanding once.
  std::map<uint32_t, Weights> by_stack;
  selection.for_each_entry([&](const Entry& entry) { by_stack[entry.stack] += entry.weights; });
  std::vector<uint32_t> stack;
  for (const auto& [id, weights] : by_stack) {
    selection.expand(id, stack);
    annotator.add(stack, weights);
  }
  return annotator.finish(selection.metric());
}

void read_text(AnnotatedFile& file, const Profile& profile) {
  file.source = SourceText(profile).file(file.path);
  const auto& [last_number, last] = *file.lines.rbegin();
  file.doubt = doubt_about(file.source, profile.function_of(last.frame), last_number);
}

std::string explain_no_lines(const Profile& profile, const std::vector<bool>& matches) {
  const Function* example = nullptr;
  for (uint32_t frame = 0; frame < matches.size(); ++frame) {
    if (!matches[frame]) continue;
    if (profile.frames[frame].line != 0) return "matches no code that the filters let through";
    if (example == nullptr || profile.function_of(frame).is_gpu_work()) {
      example = &profile.function_of(frame);
    }
  }
  if (example == nullptr) return "matches no function or file; --by-symbol lists them";
  if (example->is_on_gpu()) {
    return fmt::format(
        "matches {}, which has no sampled lines; that needs `sprof record --gpu pc`, and a "
        "kernel from Triton or from `nvcc -lineinfo`",
        example->name);
  }
  return fmt::format(
      "matches only code without lines, such as {}; they need the same build of its library, "
      "compiled with -g, and --callers shows the lines of yours that lead there",
      example->name);
}

std::string describe_stalls(const Profile& profile, const AnnotatedLine& line) {
  uint64_t total_ns = 0;
  for (const auto& [stall, ns] : line.gpu_ns_by_stall) total_ns += ns;
  return describe_stalls(profile, line.gpu_ns_by_stall, total_ns);
}

Table source_table(const Annotation& annotation, const Selection& selection) {
  const Profile& profile = selection.profile();
  Table table{
      "source", "LINE", {"function", "file", "line", "text", "doubt", "stalls"}, annotation.total};
  for (const AnnotatedFile& file : annotation.files) {
    for (const auto& [number, line] : file.lines) {
      if (!line.total.counts_for(selection.metric())) continue;
      const std::vector<std::string>& texts = file.source.lines;
      table.rows.push_back({frame_label(profile, line.frame),
                            line.self,
                            line.total,
                            {profile.function_of(line.frame).name, file.path, number,
                             std::string(number <= texts.size() ? trim(texts[number - 1]) : ""),
                             file.doubt, describe_stalls(profile, line)}});
    }
  }
  return table;
}

}  // namespace sprof::report
