#include "report/analysis/hangs/loop_body.h"

#include <array>

#include "base/text.h"

namespace sprof::report {

std::vector<uint32_t> own_python_frames(const Profile& profile, uint32_t stack) {
  std::vector<uint32_t> frames;
  for (; stack != 0; stack = profile.stacks[stack].parent) {
    const Function& function = profile.function_of(profile.stacks[stack].frame);
    if (function.has(trait::kStartsChild)) break;
    if (function.kind == FunctionKind::kPython) frames.push_back(profile.stacks[stack].frame);
  }
  std::ranges::reverse(frames);
  return frames;
}

uint32_t find_loop_header(const std::vector<std::string>& lines, uint32_t line) {
  constexpr std::array kLoops = {"for ", "while ", "while(", "async for "};
  constexpr std::array kScopes = {"def ", "async def ", "class "};
  // A closing bracket may stand as far left as the statement that it ends.
  constexpr std::array kNoStatements = {"#", ")", "]", "}"};
  uint32_t header = 0;
  size_t outer_indent = SIZE_MAX;
  for (uint32_t at = line <= lines.size() ? line : 0; at != 0 && outer_indent != 0; --at) {
    const std::string_view text = trim(lines[at - 1]);
    const size_t indent = lines[at - 1].find_first_not_of(' ');
    if (text.empty() || indent >= outer_indent || starts_with_any(text, kNoStatements)) continue;
    outer_indent = indent;
    if (starts_with_any(text, kScopes)) break;
    if (starts_with_any(text, kLoops)) header = at;
  }
  return header;
}

LoopBody::LoopBody(const Profile& profile, const ThreadLog& log)
    : profile_(profile), frames_(profile.frames.size()) {
  for (const auto& [stack, in_steps] : log.in_steps) {
    typical_ns_ += in_steps.typical_ns;
    for (const uint32_t frame : own_python_frames(profile, stack)) {
      frames_[frame] = true;
      const uint32_t line = profile.frames[frame].line;
      Use& use = functions_[profile.frames[frame].function];
      use.typical_ns += in_steps.typical_ns;
      if (line == 0) continue;
      use.first_line = std::min(use.first_line, line);
      use.last_line = std::max(use.last_line, line);
    }
  }
}

bool LoopBody::holds(uint32_t stack, SourceText& source) const {
  std::vector<uint32_t> frames = own_python_frames(profile_, stack);
  // A notebook's kernel, or a runner of tests, has loops of its own around the user's code.
  const auto users = std::ranges::find_if(
      frames, [&](uint32_t frame) { return profile_.function_of(frame).is_users; });
  if (users != frames.end()) frames.erase(frames.begin(), users);
  for (const uint32_t frame : frames) {
    const auto use = functions_.find(profile_.frames[frame].function);
    if (use == functions_.end()) return false;
    const uint32_t first = use->second.first_line;
    const uint32_t last = use->second.last_line;
    const uint32_t line = profile_.frames[frame].line;
    const std::vector<std::string>& lines = source.file(profile_.function_of(frame).file).lines;
    if (lines.empty() && first < last && first <= line && line <= last) return true;
    // A loop between those of two kinds of step is among them too.
    const uint32_t header = find_loop_header(lines, line);
    if (header != 0 && (header == find_loop_header(lines, last) || (first <= line && line <= last)))
      return true;
    if (!frames_[frame]) return false;
  }
  return !frames.empty();
}

bool LoopBody::is_mostly_in(uint32_t function) const {
  const auto use = functions_.find(function);
  return use != functions_.end() && 2 * use->second.typical_ns > typical_ns_;
}

}  // namespace sprof::report
