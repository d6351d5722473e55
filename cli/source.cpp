#include "cli/source.h"

#include "base/error.h"
#include "cli/terminal.h"
#include "cli/views.h"
#include "report/analysis/per_step.h"
#include "report/analysis/quality.h"
#include "report/output/data.h"
#include "report/output/listing.h"

namespace sprof::cli {

int run_source(const ReportRequest& request) {
  const ReportArguments& arguments = request.arguments;
  if (arguments.no_source) throw Error("--source shows source text. Leave out --no-source.");
  const std::string pattern = arguments.source.value_or("");
  report::LoadOptions options = request.options;
  options.every_native_line = options.gpu_lines = true;
  const report::Profile profile = load_whole(arguments.files, options, arguments.filters);
  const std::vector<bool> matches = match_source(profile, pattern);
  const report::Selection selection(profile, arguments.filters,
                                    arguments.metric.empty() && is_gpu_code(profile, matches)
                                        ? report::Metric::kGpu
                                        : request.choose_metric(profile));
  for (const std::string& warning : list_warnings(selection)) say(warning);
  report::Annotation annotation = annotate(selection, matches);
  for (report::AnnotatedFile& file : annotation.files) read_text(file, profile);
  if (annotation.files.empty() && !profile.entries.empty()) {
    say(fmt::format("--source '{}' {}", pattern, explain_no_lines(profile, matches)));
  }

  write_output(arguments.output, [&](std::ostream& out) {
    if (request.format != "text") {
      const report::Table table = source_table(annotation, selection);
      return request.format == "csv" ? write_csv(out, table, selection)
                                     : write_json(out, {&table, 1}, selection);
    }
    const report::TextStyle style = text_style(arguments);
    write_text_header(out, selection, style);
    write_listing(out, annotation, selection, style);
  });
  return 0;
}

}  // namespace sprof::cli
