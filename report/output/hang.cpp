#include "report/output/hang.h"

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/safe_text.h"
#include "report/analysis/hangs/hang_text.h"

namespace sprof::report {
namespace {

constexpr size_t kIndent = 7;

Json step_or_null(std::optional<uint64_t> step) { return step ? Json(*step) : Json(); }

void write_stack(std::ostream& out, const HangGroup& group, const TextStyle& style, bool in_full) {
  const size_t width = std::max(style.width, 2 * kIndent) - kIndent;
  const bool has_users = !group.where.empty();
  for (const HangGroup::Line& line : group.stack) {
    if (!in_full && has_users && !line.is_users && &line != &group.stack.back()) continue;
    const std::string label = printable(line.brief_label);
    out << std::string(kIndent, ' ')
        << paint_name(style.width != 0 ? shorten_middle(label, width) : label, line.is_users, style)
        << '\n';
  }
}

}  // namespace

void write_hang(std::ostream& out, const Hang& hang, const TextStyle& style, bool in_full) {
  write_wrapped(out, "   " + introduce(hang), style, 3);
  const std::vector<std::string> lines =
      describe_groups(hang, in_full ? SIZE_MAX : kMostShownGroups);
  for (size_t i = 0; i < lines.size(); ++i) {
    write_wrapped(out, "   " + lines[i], style, kIndent);
    if (in_full || i < kMostShownGroups) write_stack(out, hang.groups[i], style, in_full);
  }
}

Json describe_hang(const Hang& hang) {
  Json groups = Json::array();
  for (const HangGroup& group : hang.groups) {
    Json processes = Json::array();
    for (const HangGroup::Member& member : group.members) {
      processes.push_back({{"rank", member.rank},
                           {"pid", member.pid},
                           {"host", member.host},
                           {"last_step", step_or_null(member.last_step)}});
    }
    Json stack = Json::array();
    for (const HangGroup::Line& line : group.stack) stack.push_back(line.label);
    groups.push_back({{"state", group.state},
                      {"where", group.where},
                      {"processes", processes},
                      {"stack", stack}});
  }
  return {{"since_s", to_seconds(hang.since_ns)},
          {"seconds", to_seconds(hang.length_ns)},
          {"after_step", step_or_null(hang.after_step)},
          {"ongoing", hang.goes_on},
          {"groups", groups}};
}

}  // namespace sprof::report
