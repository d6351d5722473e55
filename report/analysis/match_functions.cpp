#include "report/analysis/match_functions.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "recording/source_hash.h"
#include "report/naming/namesakes.h"
#include "report/naming/naming.h"

namespace sprof::report {
namespace {

using Functions = std::vector<Function*>;

// The functions with one name.
struct Namesakes {
  Functions before;  // Those that have no match yet.
  Functions after;
  std::vector<std::pair<Function*, Function*>> matches;
};

// Matches those with equal keys, in order of their lines, if both runs have as many. An empty key
// matches nothing.
template <typename Key>
void match_by(Namesakes& namesakes, Key key_of) {
  std::map<std::string, std::pair<Functions, Functions>> groups;
  for (Function* function : std::exchange(namesakes.before, {})) {
    groups[key_of(*function)].first.push_back(function);
  }
  for (Function* function : std::exchange(namesakes.after, {})) {
    groups[key_of(*function)].second.push_back(function);
  }
  for (auto& [key, group] : groups) {
    auto& [before, after] = group;
    if (key.empty() || before.size() != after.size()) {
      namesakes.before.insert(namesakes.before.end(), before.begin(), before.end());
      namesakes.after.insert(namesakes.after.end(), after.begin(), after.end());
      continue;
    }
    std::ranges::stable_sort(before, {}, &Function::first_line);
    std::ranges::stable_sort(after, {}, &Function::first_line);
    for (size_t i = 0; i < before.size(); ++i) namesakes.matches.emplace_back(before[i], after[i]);
  }
}

// The files that held the same in both runs, whose functions cannot have moved.
std::set<std::string_view> unchanged_files(const Profile& before, const Profile& after) {
  std::map<uint64_t, std::string_view> by_hash;
  for (const auto& [file, hash] : before.source_hashes) by_hash[hash] = file;
  std::set<std::string_view> files;
  for (const auto& [file, hash] : after.source_hashes) {
    const auto same = by_hash.find(hash);
    if (same != by_hash.end() && hash != recording::kUnknownSource) {
      files.insert({file, same->second});
    }
  }
  return files;
}

// From the surest sign to the weakest. Files go by their brief names, as checkouts differ.
void match(Namesakes& namesakes, const std::set<std::string_view>& unchanged) {
  const auto home = [](const Function& one) { return brief_file(one) + '\n' + one.owner; };
  const auto fixed_line = [&](const Function& one) {
    return unchanged.count(one.file) != 0 ? one.first_line : 0;
  };
  match_by(namesakes, [&](const Function& one) {
    return fmt::format("{}\n{} {}", home(one), fixed_line(one), one.fingerprint);
  });
  match_by(namesakes,
           [&](const Function& one) { return fmt::format("{}\n{}", home(one), fixed_line(one)); });
  match_by(namesakes,
           [&](const Function& one) { return fmt::format("{}\n{}", home(one), one.first_line); });
  // The user may have renamed the file.
  match_by(namesakes, [&](const Function& one) {
    return one.is_users ? fmt::format("{} {}", one.owner, fixed_line(one)) : "";
  });
}

void mark(const Namesakes& namesakes) {
  std::map<std::string, Functions> by_file;
  for (const auto& [before, after] : namesakes.matches)
    by_file[brief_file(*after)].push_back(after);
  for (const Functions* rest : {&namesakes.after, &namesakes.before}) {
    for (Function* function : *rest) by_file[brief_file(*function)].push_back(function);
  }
  const auto users_files = std::ranges::count_if(
      by_file, [](const auto& entry) { return entry.second.front()->is_users; });
  for (const auto& [file, functions] : by_file) {
    tell_apart(functions);
    // The user's own function keeps its plain name beside a library's.
    if (by_file.size() == 1 || (users_files == 1 && functions.front()->is_users)) continue;
    for (Function* function : functions) {
      function->mark = file + (function->mark.empty() ? "" : ", ") + function->mark;
    }
  }
  for (const auto& [before, after] : namesakes.matches) {
    before->mark = after->mark;
    before->line_mark = after->line_mark;
  }
}

}  // namespace

void match_functions(Profile& before, Profile& after) {
  std::map<std::string_view, Namesakes> by_name;
  const auto add = [&](Profile& profile, Functions Namesakes::*side) {
    for (Function& function : profile.functions) {
      if (function.kind != FunctionKind::kPython) continue;
      (by_name[function.name].*side).push_back(&function);
    }
  };
  add(before, &Namesakes::before);
  add(after, &Namesakes::after);
  const std::set<std::string_view> unchanged = unchanged_files(before, after);
  for (auto& [name, namesakes] : by_name) {
    match(namesakes, unchanged);
    mark(namesakes);
  }
}

}  // namespace sprof::report
