#include "report/output/diff.h"

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/units.h"
#include "cli/export.h"
#include "cli/numbers.h"
#include "cli/report_file.h"
#include "cli/terminal.h"
#include "cli/views.h"
#include "report/analysis/match_functions.h"
#include "report/analysis/quality.h"
#include "report/analysis/steady_state.h"
#include "report/naming/naming.h"
#include "report/output/html/page.h"

namespace sprof::cli {
namespace {

constexpr int kRegressed = 1;
constexpr int kTrouble = 2;

struct Arguments {
  ReportArguments report;
  std::vector<uint64_t> per;
  std::string threshold;
};

struct Run {
  report::Profile profile;
  report::Selection selection;

  Run(const ReportArguments& arguments, const std::string& file, const report::LoadOptions& options)
      : profile(load_profile({file}, options)),
        selection(profile, arguments.filters, choose_metric(arguments, profile)) {
    for (const std::string& warning : list_warnings(selection))
      say(fmt::format("{}: {}", file, warning));
  }
};

// Start-up is no part of a step. Divided by different counts, it would pass for a change.
void keep_to_steps(const ReportArguments& arguments, std::array<report::LoadOptions, 2>& options) {
  std::array<report::SteadyState, 2> spans;
  for (size_t side = 0; side < spans.size(); ++side) {
    spans[side] = find_steady_state({arguments.files[side]}, options[side], arguments.filters);
    if (spans[side].basis != report::SteadyState::Basis::kFirstStep) return;
  }
  for (size_t side = 0; side < spans.size(); ++side) {
    options[side].from_ns = spans[side].from_ns;
    options[side].to_ns = spans[side].to_ns;
  }
}

// Returns the unit by which the runs are compared; empty for whole runs.
std::string normalize(const Arguments& arguments, report::DiffSide& before,
                      report::DiffSide& after) {
  if (!arguments.per.empty() && std::ranges::max(arguments.per) == 1) return {};
  const std::array per = {before.selection.per(), after.selection.per()};
  if (per[0].count == 0 || per[1].count == 0 || per[0].unit != per[1].unit) {
    if (per[0].count + per[1].count != 0)
      say("only one run counts steps, so whole runs are compared; see --per");
    return {};
  }
  before.scale = 1 / static_cast<double>(per[0].count);
  after.scale = 1 / static_cast<double>(per[1].count);
  return std::string(per[0].unit);
}

int run(Arguments& arguments) {
  ReportArguments& shared = arguments.report;
  check_report_file(shared.output);
  const double threshold =
      arguments.threshold.empty() ? 0 : parse_percent(arguments.threshold, "--threshold") / 100;
  const std::string format = choose_format(shared.format, shared.output);
  if (is_export(format) && format != "html") {
    throw Error("a diff cannot be written as {}. Choose text, json, csv, folded or html.", format);
  }
  if (format == "html") keep_page_off_terminal(shared.output);
  const bool holds_stacks = format == "folded" || format == "html";
  if (holds_stacks && shared.callers) shared.filters.focus.push_back(*shared.callers);
  // The exit status must not depend on the format.
  shared.filters.skip_idle_helpers = skips_idle_helpers(shared, "text");
  shared.filters.phase_may_be_absent = true;
  std::array options = {load_options(shared, {shared.files[0]}, format, false),
                        load_options(shared, {shared.files[1]}, format, false)};
  options[0].with_arguments = options[1].with_arguments = true;  // Processes are matched by them.
  if (arguments.per.empty() && shared.filters.regions.empty()) keep_to_steps(shared, options);
  if (!arguments.per.empty()) shared.filters.per = arguments.per.front();
  Run first(shared, shared.files[0], options[0]);
  if (!arguments.per.empty()) shared.filters.per = arguments.per.back();
  Run second(shared, shared.files[1], options[1]);
  match_functions(first.profile, second.profile);
  if (metric_name(first.selection.metric(), first.profile) !=
      metric_name(second.selection.metric(), second.profile)) {
    throw Error("{} and {} count different events. Add --metric cpu.", shared.files[0],
                shared.files[1]);
  }

  report::DiffSide before{first.selection};
  report::DiffSide after{second.selection};
  const std::string per = normalize(arguments, before, after);
  report::Diff diff = compare(
      [&](const report::Selection& side) { return build_table(shared, side); }, before, after);
  diff.per = per;
  if (format == "html" && !shared.with_arguments) {
    drop_arguments(first.profile);
    drop_arguments(second.profile);
  }
  write_output(shared.output, [&](std::ostream& out) {
    if (format == "text") write_diff_text(out, diff, text_style(shared));
    if (format == "json") write_diff_json(out, diff);
    if (format == "csv") write_diff_csv(out, diff);
    if (format == "folded") write_diff_folded(out, before, after, folded_unit(shared));
    if (format == "html") {
      write_diff_page(out, before.selection, after.selection, before.scale / after.scale);
    }
  });
  if (arguments.threshold.empty()) return 0;
  if (diff.total.before == 0 || diff.total.after == 0) {
    throw Error(
        "--threshold has nothing to compare, as no time is selected in {}. Check the filters.",
        shared.files[diff.total.before == 0 ? 0 : 1]);
  }
  const std::vector<std::string> regressions = list_regressions(diff, threshold);
  for (const std::string& regression : regressions) say(regression);
  return regressions.empty() ? 0 : kRegressed;
}

}  // namespace

Command add_diff_command(CLI::App& app) {
  auto arguments = std::make_shared<Arguments>();
  CLI::App* parser = app.add_subcommand("diff", "Compare two recordings");
  parser->add_option("files", arguments->report.files, "BEFORE and AFTER")
      ->type_name("FILE")
      ->expected(2)
      ->required();
  add_output_options(*parser, arguments->report, {"text", "json", "csv", "folded", "html"});
  parser
      ->add_option("--per", arguments->per,
                   "Compare by the step: their number, or BEFORE,AFTER; 1 for whole runs")
      ->type_name("N")
      ->delimiter(',')
      ->expected(1, 2)
      ->allow_extra_args(false)
      ->transform(step_count());
  parser
      ->add_option("--threshold", arguments->threshold,
                   "Exit with 1 if the total or a row grew by more than this part of the total, "
                   "beyond noise")
      ->type_name("PERCENT")
      ->check(has_value());
  add_views(*parser, arguments->report, {});
  add_filters(*parser, arguments->report);
  parser->footer(
      "Examples:\n"
      "  sprof diff sprof.data.old sprof.data --by-op\n"
      "  sprof diff main.data branch.data --by-line --focus train_step --per 100 --threshold 5%\n"
      "  sprof diff before.data after.data -o diff.html");
  return {parser, [arguments](const auto& /*from_dashes*/) { return run(*arguments); }, kTrouble,
          kTrouble};
}

}  // namespace sprof::cli
