#include "report/folded_format.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "base/clock.h"
#include "base/text.h"
#include "report/naming.h"
#include "report/safe_text.h"

namespace sprof::report {
namespace {

// The format has no quoting, so what its readers would misread must go.
std::string clean_name(const Profile& profile, uint32_t frame) {
  std::string name(trim(printable(frame_label(profile, frame))));
  std::ranges::replace(name, ';', ':');
  if (name.empty() || name == "-" || name.front() == '#') name.insert(0, "_");
  // A last word that is a number would be taken for a second count.
  if (const size_t at = name.find_last_not_of("0123456789."); at + 1 < name.size()) {
    if (at != std::string::npos && name[at] == ' ') name[at] = '=';
  }
  if (profile.function_of(frame).kind == FunctionKind::kKernel) name += "_[k]";
  return name;
}

// Ranks the pieces that lines are made of, so that comparing ranks is comparing bytes. A name is
// followed by ';' inside a line and by ' ' at its end.
struct Pieces {
  std::vector<std::string> text;  // By rank.
  std::vector<uint32_t> inner;    // By frame.
  std::vector<uint32_t> last;

  explicit Pieces(const Profile& profile) : inner(profile.frames.size()), last(inner.size()) {
    std::map<std::string, std::vector<uint32_t*>> users;
    for (uint32_t frame = 0; frame < inner.size(); ++frame) {
      const std::string name = clean_name(profile, frame);
      users[name + ';'].push_back(&inner[frame]);
      users[name + ' '].push_back(&last[frame]);
    }
    for (const auto& [piece, ranks] : users) {
      for (uint32_t* rank : ranks) *rank = static_cast<uint32_t>(text.size());
      text.push_back(piece);
    }
  }
};

uint64_t weight_per_count(const Selection& selection, FoldedUnit unit) {
  if (selection.metric() == Metric::kEvent) return 1;
  if (unit == FoldedUnit::kMicroseconds) return kNsPerUs;
  // Of recordings at different rates, the fastest sets the scale.
  uint64_t period_ns = 0;
  for (const recording::Summary& summary : selection.profile().recordings) {
    const uint64_t other_ns = summary.session.period_ns;
    if (other_ns != 0 && (period_ns == 0 || other_ns < period_ns)) period_ns = other_ns;
  }
  return period_ns != 0 ? period_ns : kNsPerSecond / 99;  // Damage has taken the rate.
}

}  // namespace

void write_folded(std::ostream& out, const Selection& selection, FoldedUnit unit) {
  const Pieces pieces(selection.profile());
  std::map<std::vector<uint32_t>, uint64_t> lines;
  std::vector<uint32_t> line;
  selection.for_each([&](std::span<const uint32_t> stack, const Entry& entry) {
    line.clear();
    for (const uint32_t frame : stack) line.push_back(pieces.inner[frame]);
    line.back() = pieces.last[stack.back()];
    lines[line] += entry.weights.of(selection.metric());
  });

  // What rounding takes from one line goes to the next, so the counts add up to the total.
  const uint64_t scale = weight_per_count(selection, unit);
  uint64_t carried = scale / 2;
  for (const auto& [ranks, weight] : lines) {
    const uint64_t count = (carried + weight) / scale;
    carried = (carried + weight) % scale;
    if (count == 0) continue;
    for (const uint32_t rank : ranks) out << pieces.text[rank];
    out << count << '\n';
    if (!out) return;
  }
}

}  // namespace sprof::report
