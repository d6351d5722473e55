#include "report/views/diff_answer.h"

#include <fmt/core.h>

#include <cmath>

#include "base/error.h"
#include "report/analysis/leads.h"
#include "report/analysis/match_functions.h"
#include "report/facts/stack_facts.h"
#include "report/naming/naming.h"
#include "report/views/step_view.h"
#include "report/views/views.h"

namespace sprof::report {
namespace {

constexpr std::array<std::string_view, 2> kSides = {"before", "after"};

bool has_steps(const DiffInput& input) {
  return span_of_steps(input.options, input.filters).has_value();
}

DiffUnit choose_unit(const DiffInput& before, const DiffInput& after) {
  // What is held at one moment does not add up over steps.
  if (after.options.memory.has_live_metric()) return DiffUnit::kRun;
  const uint64_t given = std::max(before.filters.per, after.filters.per);
  if (given != 0) return given == 1 ? DiffUnit::kRun : DiffUnit::kGivenStep;
  if (after.filters.regions.size() == 1) return DiffUnit::kEntry;
  return has_steps(before) && has_steps(after) ? DiffUnit::kCountedStep : DiffUnit::kRun;
}

std::string name_of(DiffUnit unit) {
  if (unit == DiffUnit::kRun) return {};
  return unit == DiffUnit::kEntry ? "entry" : "step";
}

Table by_phase(const Selection& selection) {
  const StackFacts facts(selection.profile());
  std::map<Phase, Weights> sums;
  selection.for_each_entry([&](const Entry& entry) {
    if (entry.weights.wall_ns != 0) sums[facts.phase_of(entry)] += entry.weights;
  });
  Table table{"phases", "PHASE", {}, selection.total()};
  for (const auto& [phase, sum] : sums)
    table.rows.push_back({std::string(report::name_of(phase)), sum, sum});
  return table;
}

bool has_failed(const Profile& profile) {
  return std::ranges::any_of(profile.recordings, [](const recording::Summary& summary) {
    return summary.ending && (summary.ending->exit_code != 0 || summary.ending->signal != 0);
  });
}

}  // namespace

Comparison::Comparison(DiffInput before, DiffInput after,
                       const DiffRun::ChooseMetric& choose_metric, const View& view,
                       bool view_has_lines)
    : unit_(choose_unit(before, after)),
      before_(std::move(before), unit_, choose_metric),
      after_(std::move(after), unit_, choose_metric) {
  if (metric_name(before_.selection().metric(), before_.profile()) !=
      metric_name(after_.selection().metric(), after_.profile())) {
    throw Error("{} and {} count different events. Add --metric cpu.", before_.input().paths[0],
                after_.input().paths[0]);
  }
  const std::string per = choose_scales();
  judge_runs();
  add_notes();

  match_functions(before_.profile(), after_.profile());
  // Matching lines splits a function in two, whose total would then count recursion twice.
  if (!view_has_lines) table_ = compare(view, side(0), side(1));
  answer_.histories = match_lines(before_.profile(), after_.profile());
  if (view_has_lines) table_ = compare(view, side(0), side(1));
  table_.per = per;
  if (answer_.verdict) explain();
}

// Returns the unit of the table; empty for whole runs.
std::string Comparison::choose_scales() {
  if (unit_ == DiffUnit::kRun) return {};
  const std::array per = {before_.selection().per(), after_.selection().per()};
  if (per[0].count == 0 || per[1].count == 0) {
    if (unit_ == DiffUnit::kEntry) unit_ = DiffUnit::kRun;
    return {};
  }
  scales_ = {ratio(1, per[0].count), ratio(1, per[1].count)};
  return std::string(per[0].unit);
}

void Comparison::judge_runs() {
  answer_.unit = unit_;
  answer_.is_part = before_.is_part() || after_.is_part();
  answer_.lead_count = after_.lead_threads().size();
  answer_.lead_name = name_leads(after_.profile(), after_.lead_threads());
  answer_.is_whole_run = before_.input().options.from_ns + after_.input().options.from_ns == 0;
  const bool both_have_steps = before_.steps() && after_.steps();
  if (both_have_steps || unit_ == DiffUnit::kGivenStep) {
    const DiffUnit step = unit_ == DiffUnit::kGivenStep ? unit_ : DiffUnit::kCountedStep;
    answer_.step = judge(before_.time(step, false), after_.time(step, false));
  }
  for (size_t index = 0; index < 2 && both_have_steps; ++index) {
    answer_.series[index] = run(index).series();
    answer_.step_counts[index] = run(index).steps()->count();
  }

  const bool has_leads = !before_.lead_threads().empty() && !after_.lead_threads().empty();
  if (!has_leads && !both_have_steps) return answer_.step.reset();
  if (unit_ == DiffUnit::kRun && !(before_.has_own_end() && after_.has_own_end())) {
    answer_.notes.emplace_back(
        "Not all of the job's time is here, so without steps its length says nothing of its "
        "speed.");
    return;
  }
  if (answer_.is_part && before_.leads().total().wall_ns + after_.leads().total().wall_ns == 0) {
    if (before_.selection().total().wall_ns + after_.selection().total().wall_ns != 0)
      answer_.notes.push_back(fmt::format("The filters select nothing in {}.", answer_.lead_name));
    return;
  }
  // Such as a region that only the workers of one run entered.
  if (answer_.is_part && (before_.lead_units(unit_) == 0 || after_.lead_units(unit_) == 0)) return;
  if (!answer_.is_part && (before_.whole_s(unit_) == 0 || after_.whole_s(unit_) == 0)) return;
  answer_.verdict =
      judge(before_.time(unit_, answer_.is_part), after_.time(unit_, answer_.is_part));
}

void Comparison::add_notes() {
  constexpr double kNoticeableCrowding = 0.05;
  std::vector<std::string>& notes = answer_.notes;
  if (unit_ == DiffUnit::kRun && after_.input().filters.per == 0 &&
      before_.steps().has_value() != after_.steps().has_value()) {
    notes.push_back(fmt::format(
        "Only the run {} has steps, so whole runs are compared. --per N,M gives the steps of both.",
        kSides[before_.steps() ? 0 : 1]));
  }
  if (!answer_.verdict) return;
  const auto [first, second] = answer_.series;
  if (unit_ == DiffUnit::kCountedStep && first != nullptr && first->basis != second->basis) {
    notes.push_back(fmt::format(
        "Steps were counted by {} before, and by {} after. If those are not the same work, give "
        "their numbers with --per N,M.",
        describe(first->basis), describe(second->basis)));
  }
  if (unit_ == DiffUnit::kRun && has_failed(before_.profile()) != has_failed(after_.profile())) {
    notes.push_back(fmt::format("The job {} failed, so it may have done less work.",
                                kSides[has_failed(before_.profile()) ? 0 : 1]));
  }
  if (unit_ != DiffUnit::kRun && !answer_.is_part &&
      before_.evaluation_ns() + after_.evaluation_ns() != 0) {
    notes.push_back(fmt::format(
        "Evaluation is left out: {} before, {} after. --phase evaluation compares it.",
        format_duration(before_.evaluation_ns()), format_duration(after_.evaluation_ns())));
  }
  const std::array crowded = {before_.time(unit_, false).crowded_share,
                              after_.time(unit_, false).crowded_share};
  if (std::abs(crowded[1] - crowded[0]) > kNoticeableCrowding) {
    notes.push_back(fmt::format(
        "Other jobs or a CPU limit kept {} waiting for {:.0f}% of the time before and {:.0f}% "
        "after, which widens the interval.",
        answer_.lead_name, 100 * crowded[0], 100 * crowded[1]));
  }
}

void Comparison::explain() {
  if (before_.lead_units(unit_) == 0 || after_.lead_units(unit_) == 0) return;
  if (unit_ != DiffUnit::kRun && !answer_.is_part) {
    before_.leave_out_evaluation();
    after_.leave_out_evaluation();
  }
  const DiffSide before{before_.leads(), 1 / before_.lead_units(unit_)};
  const DiffSide after{after_.leads(), 1 / after_.lead_units(unit_)};
  answer_.phases = compare(by_phase, before, after);
  answer_.lines = compare(by_users_line, before, after);
  answer_.phases.per = answer_.lines.per = name_of(unit_);
}

}  // namespace sprof::report
