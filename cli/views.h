// The views and filters that `report` and `diff` share.
#pragma once

#include "cli/command.h"
#include "cli/report_arguments.h"
#include "report/output/folded.h"
#include "report/output/text.h"

namespace CLI {
class Option;
}

namespace sprof::cli {

// `others` are further options of which only one, or one view, may be given.
void add_views(CLI::App& parser, ReportArguments& arguments, std::vector<CLI::Option*> others);
void add_filters(CLI::App& parser, ReportArguments& arguments);
void add_output_options(CLI::App& parser, ReportArguments& arguments,
                        const std::vector<std::string>& formats);

// These throw Error for arguments that make no sense.
[[nodiscard]] report::Metric choose_metric(const ReportArguments& arguments,
                                           const report::Profile& profile);
// It reads the steps of `files`. `shows_steps` says that their numbers will be shown.
[[nodiscard]] report::LoadOptions load_options(const ReportArguments& arguments,
                                               const std::vector<std::string>& files,
                                               const std::string& format, bool shows_steps);

// People read text, and are told what is left out. Programs get everything.
[[nodiscard]] bool skips_idle_helpers(const ReportArguments& arguments, const std::string& format);
[[nodiscard]] report::TextStyle text_style(const ReportArguments& arguments);
[[nodiscard]] report::FoldedUnit folded_unit(const ReportArguments& arguments);

// The chosen view, or else --by-symbol.
[[nodiscard]] report::Table build_table(const ReportArguments& arguments,
                                        const report::Selection& selection);
// Those that go with it.
[[nodiscard]] std::vector<report::Table> build_companions(const ReportArguments& arguments,
                                                          const report::Selection& selection);

}  // namespace sprof::cli
