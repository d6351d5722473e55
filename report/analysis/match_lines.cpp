#include "report/analysis/match_lines.h"

#include <unordered_map>

#include "base/units.h"
#include "recording/source_hash.h"
#include "report/analysis/pair_lines.h"
#include "report/naming/naming.h"
#include "report/naming/source_text.h"

namespace sprof::report {
namespace {

// A Python function that both runs have.
struct Twin {
  uint32_t after = 0;  // Its index there.
  // How far it has moved, if it looks unchanged. Only the shape of its lines is known, not their
  // text, so for the user's functions this is checked against what they call.
  std::optional<int64_t> shift{};
  bool is_certain = false;
  std::array<SeenLines, 2> seen{};  // Before and after.
  LinePairs pairs{};
};

using Twins = std::map<uint32_t, Twin>;  // By the function's index before.

uint64_t hash_of(const Profile& profile, const Function& function) {
  const auto found = profile.source_hashes.find(function.file);
  return found != profile.source_hashes.end() ? found->second : 0;
}

Twins find_twins(const Profile& before, const Profile& after) {
  std::unordered_map<std::string, uint32_t> by_name;
  for (uint32_t index = 0; index < after.functions.size(); ++index) {
    if (after.functions[index].kind == FunctionKind::kPython)
      by_name[after.functions[index].marked_name()] = index;
  }
  Twins twins;
  for (uint32_t index = 0; index < before.functions.size(); ++index) {
    const Function& old = before.functions[index];
    const auto found = by_name.find(old.marked_name());
    if (old.kind != FunctionKind::kPython || found == by_name.end()) continue;
    Twin& twin = twins[index] = {found->second};
    const Function& now = after.functions[twin.after];
    const std::array hashes = {hash_of(before, old), hash_of(after, now)};
    const bool is_same_file = hashes[0] > recording::kUnknownSource && hashes[0] == hashes[1];
    // In a recording from before there were fingerprints, nothing says that a function was edited.
    const bool is_unknown = old.fingerprint == 0 || now.fingerprint == 0;
    const bool is_other_file =
        std::ranges::min(hashes) > recording::kUnknownSource && !is_same_file;
    if (is_same_file || (is_unknown ? !is_other_file : old.fingerprint == now.fingerprint))
      twin.shift = is_same_file ? 0 : int64_t{now.first_line} - old.first_line;
    twin.is_certain = is_same_file || (twin.shift && !now.is_users);
  }
  return twins;
}

bool is_a_call(const Function& function) {
  using enum FunctionKind;
  return function.kind == kPython || function.kind == kMethod || function.kind == kOperator ||
         function.kind == kModuleClass;
}

// Every module is called through the same few functions of PyTorch's.
bool is_telling(const Function& function) {
  return function.is_users || function.kind == FunctionKind::kOperator ||
         function.kind == FunctionKind::kModuleClass;
}

// `wanted` says by function where its lines go, and is null for the others.
void see_lines(const Profile& profile, const std::vector<SeenLines*>& wanted) {
  constexpr uint64_t kCommonSamples = 5;
  constexpr uint32_t kNoCall = ~0U;
  // By frame, depth and the function that is called.
  std::map<uint32_t, std::array<std::map<uint32_t, uint64_t>, 2>> calls_ns;
  for (const Entry& entry : profile.entries) {
    std::array<uint32_t, 2> calls = {kNoCall, kNoCall};
    for (uint32_t id = entry.stack; id != 0 && entry.weights.wall_ns != 0;
         id = profile.stacks[id].parent) {
      const uint32_t frame = profile.stacks[id].frame;
      const uint32_t function = profile.frames[frame].function;
      if (wanted[function] != nullptr && profile.frames[frame].line != 0) {
        auto& own = calls_ns[frame];
        for (size_t depth = 0; depth < calls.size(); ++depth)
          own[depth][calls[depth]] += entry.weights.wall_ns;
      }
      if (is_a_call(profile.functions[function])) calls[SeenLine::kDirect] = function;
      if (is_telling(profile.functions[function])) calls[SeenLine::kTelling] = function;
    }
  }
  for (const auto& [frame, by_depth] : calls_ns) {
    SeenLine& line = (*wanted[profile.frames[frame].function])[profile.frames[frame].line];
    uint64_t total_ns = 0;
    for (const auto& [function, ns] : by_depth[0]) total_ns += ns;
    line.is_common = total_ns >= kCommonSamples * sampling_period_ns(profile);
    for (size_t depth = 0; depth < by_depth.size(); ++depth) {
      for (const auto& [function, ns] : by_depth[depth]) {
        line.calls[depth][function != kNoCall ? profile.functions[function].marked_name() : ""] +=
            ratio(ns, total_ns);
      }
    }
  }
}

// Two lines of the same shape that changed places leave the fingerprint as it was.
bool has_swapped_lines(const Twin& twin) {
  LinePairs pairs;
  pair_by_calls(twin.seen[0], twin.seen[1], pairs);
  return std::ranges::any_of(pairs, [&](const auto& pair) {
    return pair.second != pair.first + *twin.shift && twin.seen[0].at(pair.first).is_common &&
           twin.seen[1].at(pair.second).is_common;
  });
}

class Matcher {
 public:
  Matcher(const Profile& before, const Profile& after)
      : before_(before), after_(after), twins_(find_twins(before, after)) {
    std::vector<SeenLines*> old(before.functions.size());
    std::vector<SeenLines*> now(after.functions.size());
    for (auto& [index, twin] : twins_) {
      if (twin.is_certain) continue;
      old[index] = &twin.seen.front();
      now[twin.after] = &twin.seen.back();
    }
    see_lines(before, old);
    see_lines(after, now);
    for (auto& [index, twin] : twins_) {
      if (!twin.is_certain) pair(before.functions[index], after.functions[twin.after], twin);
    }
  }

  [[nodiscard]] const Twins& twins() const { return twins_; }
  [[nodiscard]] SourceText& old_text() { return old_text_; }
  [[nodiscard]] SourceText& new_text() { return new_text_; }

 private:
  // Empty unless the files of both runs are still there, as in two checkouts.
  const LinePairs& pairs_by_text(const std::string& old_file, const std::string& new_file) {
    const auto [entry, added] = by_text_.try_emplace({old_file, new_file});
    if (!added) return entry->second;
    const SourceFile& old = old_text_.file(old_file);
    const SourceFile& now = new_text_.file(new_file);
    if (old.age == SourceFile::Age::kBefore && now.age == SourceFile::Age::kBefore)
      entry->second = pair_by_text(old.lines, now.lines);
    return entry->second;
  }

  void pair(const Function& old, const Function& now, Twin& twin) {
    LinePairs pairs = now.is_users ? pairs_by_text(old.file, now.file) : LinePairs();
    if (pairs.empty() && twin.shift && !has_swapped_lines(twin)) return;
    twin.shift.reset();
    const auto& [seen_before, seen_after] = twin.seen;
    pair_by_calls(seen_before, seen_after, pairs);
    // The line above the function stands for its start, as its first line may be one that runs.
    pairs.try_emplace(std::max(old.first_line, 1U) - 1, std::max(now.first_line, 1U) - 1);
    pair_by_place(seen_before, seen_after, pairs);
    for (const auto& [line, seen] : seen_before) {
      const auto found = pairs.find(line);
      // The same text may have moved to another function.
      if (found != pairs.end() && (seen_after.contains(found->second) ||
                                   found->second - now.first_line == line - old.first_line)) {
        twin.pairs.insert(*found);
      }
    }
  }

  const Profile& before_;
  const Profile& after_;
  Twins twins_;
  SourceText old_text_{before_};
  SourceText new_text_{after_};
  std::map<std::pair<std::string, std::string>, LinePairs> by_text_;
};

std::optional<uint32_t> new_number(const Twin& twin, uint32_t line) {
  if (line == 0) return 0;
  if (twin.shift) return static_cast<uint32_t>(line + *twin.shift);
  const auto found = twin.pairs.find(line);
  return found != twin.pairs.end() ? std::optional(found->second) : std::nullopt;
}

// Returns the index of the copy.
uint32_t add_marked_copy(Profile& profile, uint32_t function) {
  Function copy = profile.functions[function];
  copy.line_mark += copy.line_mark.empty() ? "before" : ", before";
  profile.functions.push_back(std::move(copy));
  return static_cast<uint32_t>(profile.functions.size() - 1);
}

}  // namespace

std::map<std::string, LineHistory> match_lines(Profile& before, const Profile& after) {
  Matcher matcher(before, after);
  std::vector<std::pair<uint32_t, LineHistory>> old_lines;  // With their frames.
  std::map<uint32_t, uint32_t> copies;
  for (uint32_t index = 0; index < before.frames.size(); ++index) {
    Frame& frame = before.frames[index];
    if (const Function& function = before.function_of(index); function.is_users)
      old_lines.push_back(
          {index, {frame.line, 0, matcher.old_text().line(function.file, frame.line)}});
    const auto twin = matcher.twins().find(frame.function);
    if (twin == matcher.twins().end()) continue;
    if (const std::optional<uint32_t> number = new_number(twin->second, frame.line)) {
      frame.line = *number;
      if (before.function_of(index).is_users) old_lines.back().second.after = *number;
      continue;
    }
    const auto [copy, added] = copies.try_emplace(frame.function);
    if (added) copy->second = add_marked_copy(before, frame.function);
    frame.function = copy->second;
  }
  for (const auto& [index, twin] : matcher.twins()) {
    before.functions[index].file = after.functions[twin.after].file;
    before.functions[index].short_file = after.functions[twin.after].short_file;
  }

  std::map<std::string, LineHistory> lines;
  for (auto& [frame, history] : old_lines) {
    if (history.after != 0) {
      std::string text = matcher.new_text().line(before.function_of(frame).file, history.after);
      if (!text.empty()) history.source = std::move(text);
    }
    lines[brief_label(before, frame)] = std::move(history);
  }
  for (uint32_t index = 0; index < after.frames.size(); ++index) {
    const Function& function = after.function_of(index);
    const uint32_t line = after.frames[index].line;
    if (!function.is_users) continue;
    lines.try_emplace(brief_label(after, index),
                      LineHistory{0, line, matcher.new_text().line(function.file, line)});
  }
  return lines;
}

}  // namespace sprof::report
