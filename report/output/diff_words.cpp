#include "report/output/diff_words.h"

#include <fmt/core.h>

#include <cmath>

#include "base/units.h"
#include "report/views/step_view.h"

namespace sprof::report {
namespace {

std::string time_text(double seconds) {
  return format_step_time(static_cast<uint64_t>(std::llround(seconds * 1e9)));
}

// Of nothing, no share can be taken.
std::string change_text(const Verdict& verdict, double seconds) {
  if (verdict.before_s == 0) return (seconds < 0 ? "-" : "+") + time_text(std::abs(seconds));
  return fmt::format("{:+.1f}%", 100 * seconds / verdict.before_s);
}

std::string interval_text(const Verdict& verdict) {
  return fmt::format("95% interval {} to {}", change_text(verdict, verdict.low_s),
                     change_text(verdict, verdict.high_s));
}

std::string subject_of(const DiffAnswer& answer) {
  if (answer.unit == DiffUnit::kEntry) return "an entry into the region";
  if (answer.unit != DiffUnit::kRun)
    return answer.is_part ? "the selected part of a step" : "a step";
  return answer.is_part || !answer.is_whole_run ? "the selected part of the run" : "the run";
}

}  // namespace

std::string describe_verdict(const DiffAnswer& answer) {
  const Verdict& verdict = *answer.verdict;
  const char* word = verdict.change_s() < 0 ? "Faster" : "Slower";
  return fmt::format("{}: {} took {} before and {} after ({}, {}).",
                     verdict.is_significant() ? word : "No clear change", subject_of(answer),
                     time_text(verdict.before_s), time_text(verdict.after_s),
                     change_text(verdict, verdict.change_s()), interval_text(verdict));
}

std::string describe_measure(const DiffAnswer& answer) {
  const bool is_of_steps = answer.unit == DiffUnit::kCountedStep && !answer.is_part;
  const std::string among = is_of_steps ? "the slowest of " : "one of ";
  std::string text =
      fmt::format("That is the {}wall time of {}", answer.unit != DiffUnit::kRun ? "mean " : "",
                  answer.lead_count > 1 ? among + answer.lead_name : answer.lead_name);
  if (answer.unit == DiffUnit::kCountedStep) {
    text += fmt::format(", over {} before and {} after", count_of(answer.step_counts[0], "step"),
                        format_count(answer.step_counts[1]));
  }
  text += '.';
  if (answer.step && (answer.is_part || answer.unit == DiffUnit::kRun)) {
    text += fmt::format(" A whole step took {} before and {} after.",
                        time_text(answer.step->before_s), time_text(answer.step->after_s));
  }
  if (answer.verdict->has_spread) return text;
  text += " The interval only assumes how much runs usually differ";
  if (answer.series[0] == nullptr)
    return text + "; to measure that, call sprof.step() at the end of each step.";
  return text + (answer.unit == DiffUnit::kRun ? "." : ", as the steps are too few to tell.");
}

std::string describe_threshold(const DiffAnswer& answer, double share) {
  const Verdict& verdict = *answer.verdict;
  if (verdict.change_s() <= share * verdict.before_s) return {};
  const std::string growth =
      fmt::format("the time of {} grew by {} ({})", subject_of(answer),
                  change_text(verdict, verdict.change_s()).substr(1), interval_text(verdict));
  if (verdict.is_slower_by(share))
    return fmt::format("{}, which is over the threshold of {:g}%", growth, 100 * share);
  return fmt::format(
      "{}, which passes, as it may be within the threshold of {:g}%; longer runs on a quiet "
      "machine would tell",
      growth, 100 * share);
}

}  // namespace sprof::report
