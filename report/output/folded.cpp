#include "report/output/folded.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>

#include "base/clock.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "report/naming/naming.h"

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

}  // namespace

uint64_t folded_weight_per_count(const Selection& selection, FoldedUnit unit) {
  if (!row_of(selection.metric()).is_time()) return 1;
  return unit == FoldedUnit::kMicroseconds ? kNsPerUs : sampling_period_ns(selection.profile());
}

void write_folded(std::ostream& out, const Selection& selection, FoldedUnit unit) {
  FoldedLines lines(selection, static_cast<double>(folded_weight_per_count(selection, unit)));
  for (; !lines.at_end() && out; lines.advance()) out << lines.stack() << lines.count() << '\n';
}

FoldedLines::FoldedLines(const Selection& selection, double weight_per_count)
    : weight_per_count_(weight_per_count) {
  Pieces pieces(selection.profile());
  std::vector<uint32_t> line;
  selection.for_each([&](std::span<const uint32_t> stack, const Entry& entry) {
    line.clear();
    for (const uint32_t frame : stack) line.push_back(pieces.inner[frame]);
    line.back() = pieces.last[stack.back()];
    weights_[line] += entry.weights.of(selection.metric());
  });
  pieces_ = std::move(pieces.text);
  advance();
}

// What rounding takes from one line goes to the next, so the counts add up to the total.
void FoldedLines::advance() {
  for (count_ = 0; count_ == 0 && !weights_.empty(); weights_.erase(weights_.begin())) {
    const auto& [ranks, weight] = *weights_.begin();
    weight_so_far_ += weight;
    const auto reached = static_cast<uint64_t>(
        std::llround(static_cast<double>(weight_so_far_) / weight_per_count_));
    count_ = reached - std::exchange(count_so_far_, reached);
    if (count_ == 0) continue;
    stack_.clear();
    for (const uint32_t rank : ranks) stack_ += pieces_[rank];
  }
}

}  // namespace sprof::report
