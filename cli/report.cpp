#include <CLI/CLI.hpp>
#include <filesystem>

#include "base/error.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/export.h"
#include "cli/progress.h"
#include "cli/report_arguments.h"
#include "cli/source.h"
#include "cli/terminal.h"
#include "report/data_formats.h"
#include "report/folded_format.h"
#include "report/gpu/views.h"
#include "report/loader.h"
#include "report/quality.h"
#include "report/resource_view.h"
#include "report/views.h"

namespace sprof::cli {
namespace {

using Arguments = ReportArguments;

constexpr View kViews[] = {
    {"--by-symbol", "Functions, Python and native", report::by_symbol},
    {"--by-line", "Python lines, with the native code that they call", report::by_line},
    {"--by-library", "Libraries and Python packages", report::by_library},
    {"--by-thread", "Threads", report::by_thread},
    {"--by-process", "Processes", report::by_process},
    {"--by-kernel", "GPU kernels and copies, and how busy each device was", report::by_kernel},
    {"--tree", "The call tree, from the root down", report::call_tree},
};

constexpr size_t kOverviewRows = 10;
constexpr size_t kCompanionRows = 5;

bool shows_kernels(const Arguments& arguments) {
  return arguments.view != nullptr && arguments.view->build == report::by_kernel;
}

report::Metric choose_metric(const Arguments& arguments, const report::Profile& profile) {
  if (shows_kernels(arguments) && !arguments.metric.empty() && arguments.metric != "gpu") {
    throw Error("--by-kernel shows GPU time only. Leave out --metric {}.", arguments.metric);
  }
  if (arguments.metric == "gpu" || shows_kernels(arguments)) return report::Metric::kGpu;
  if (arguments.metric == "cpu") return report::Metric::kCpu;
  if (arguments.metric == "wall") return report::Metric::kWall;
  const std::string& event = profile.session().event;
  if (!arguments.metric.empty() && arguments.metric != event) {
    throw Error("--metric {}: this recording has only cpu, wall{}.", arguments.metric,
                event.empty() ? " and gpu" : ", gpu and " + event);
  }
  for (const recording::Summary& summary : profile.recordings) {
    if (summary.session.event == event) continue;
    throw Error("{} and {} count different events. Add --metric cpu, or report them apart.",
                profile.recordings.front().path, summary.path);
  }
  return event.empty() ? report::Metric::kCpu : report::Metric::kEvent;
}

report::LoadOptions load_options(const Arguments& arguments, const std::string& format) {
  report::LoadOptions options;
  if (!arguments.from.empty()) options.from_ns = parse_duration_ns(arguments.from, "--from");
  if (!arguments.to.empty()) options.to_ns = parse_duration_ns(arguments.to, "--to");
  if (options.from_ns >= options.to_ns) {
    throw Error("--to must come after --from. Both count from the start of the recording.");
  }
  options.on_read = show_reading;
  options.full_names = arguments.full_names;
  options.gpu_lines = arguments.metric == "gpu";
  options.all_frames = arguments.filters.all_frames;
  options.native_lines =
      format != "folded" && arguments.view != nullptr && arguments.view->build == report::by_line;
  return options;
}

std::vector<report::Table> build_tables(const Arguments& arguments,
                                        const report::Selection& selection) {
  std::vector<report::Table> tables;
  if (arguments.view != nullptr) {
    tables.push_back(arguments.view->build(selection));
    if (shows_kernels(arguments)) tables.push_back(report::gpu_devices(selection));
    if (arguments.view->build == report::by_thread) {
      tables.push_back(report::gil_holding_lines(selection));
      tables.push_back(report::collecting_lines(selection));
    }
  } else if (arguments.callers) {
    tables.push_back(report::callers_of(selection, *arguments.callers));
    if (tables[0].rows.empty()) {
      say(fmt::format("--callers '{}' matches no frame; --by-symbol lists them",
                      *arguments.callers));
    }
  } else {
    tables.push_back(report::by_symbol(selection));
    tables.push_back(report::by_users_line(selection));
    tables.push_back(report::waiting_lines(selection));
  }
  return tables;
}

report::TextStyle text_style(const Arguments& arguments) {
  const bool to_stdout = arguments.output.empty() || arguments.output == "-";
  report::TextStyle style = to_stdout ? stdout_style() : report::TextStyle{};
  const bool is_list = arguments.view != nullptr || arguments.callers;
  style.row_limit = arguments.limit.value_or(is_list ? style.row_limit : kOverviewRows);
  return style;
}

void write_text(std::ostream& out, const Arguments& arguments, std::vector<report::Table>& tables,
                const report::Selection& selection) {
  // In the overview the user's own lines come first.
  if (arguments.view == nullptr && !arguments.callers)
    std::rotate(tables.begin(), tables.begin() + 1, tables.end());
  write_text_header(out, selection, text_style(arguments));
  for (const report::Table& table : tables) {
    report::TextStyle style = text_style(arguments);
    if (table.own_metric && table.shows_weights) {
      style.row_limit = arguments.limit.value_or(kCompanionRows);
      // It is worth its lines only if it is a noticeable part of the run.
      const uint64_t duration_ns = selection.profile().recordings.front().statistics.duration_ns;
      if (table.total.of(*table.own_metric) <= duration_ns / 100) continue;
    }
    write_text_table(out, table, selection, style);
  }
}

void write_resources(std::ostream& out, const Arguments& arguments, const std::string& format,
                     const report::Selection& selection) {
  if (format == "json") return write_resources_json(out, selection);
  if (format == "csv") return write_resources_csv(out, selection);
  write_text_header(out, selection, text_style(arguments));
  write_resources_text(out, selection, text_style(arguments));
}

// People read text, and are told what is left out. Programs get everything.
bool skips_idle_helpers(const Arguments& arguments, const std::string& format) {
  const bool lists_tasks =
      arguments.resources ||
      (arguments.view != nullptr &&
       (arguments.view->build == report::by_thread || arguments.view->build == report::by_process));
  return format == "text" && !lists_tasks && !arguments.callers &&
         arguments.filters.threads.empty() && arguments.filters.focus.empty();
}

int run(Arguments& arguments) {
  if (arguments.files.empty()) arguments.files = {"sprof.data"};
  for (const std::string& file : arguments.files) {
    if (std::error_code missing; std::filesystem::equivalent(file, arguments.output, missing)) {
      throw Error("-o {} would overwrite the recording. Choose another name.", arguments.output);
    }
  }
  const std::string format = choose_format(arguments.format, arguments.output);
  // Formats that hold whole stacks keep those that the view would be about.
  const bool holds_stacks = format == "folded" || is_export(format);
  for (const auto& pattern : {arguments.callers, arguments.source}) {
    if (holds_stacks && pattern) arguments.filters.focus.push_back(*pattern);
  }
  const ReportRequest request{arguments, format, load_options(arguments, format),
                              [&](const auto& loaded) { return choose_metric(arguments, loaded); }};
  if (is_export(format)) return run_export(request);
  if (arguments.source && !holds_stacks) return run_source(request);
  arguments.filters.skip_idle_helpers = skips_idle_helpers(arguments, format);
  const report::Profile profile = load_profile(arguments.files, request.options);
  const report::Selection selection(profile, arguments.filters, choose_metric(arguments, profile));
  for (const std::string& warning : list_warnings(selection)) say(warning);

  if (format == "folded") {
    const auto unit =
        arguments.unit == "us" ? report::FoldedUnit::kMicroseconds : report::FoldedUnit::kSamples;
    write_output(arguments.output, [&](std::ostream& out) { write_folded(out, selection, unit); });
    return 0;
  }
  if (arguments.resources) {
    write_output(arguments.output,
                 [&](std::ostream& out) { write_resources(out, arguments, format, selection); });
    return 0;
  }
  std::vector<report::Table> tables = build_tables(arguments, selection);
  write_output(arguments.output, [&](std::ostream& out) {
    if (format == "json") write_json(out, tables, selection);
    if (format == "csv") write_csv(out, tables.front(), selection);
    if (format == "text") write_text(out, arguments, tables, selection);
  });
  return 0;
}

void add_views(CLI::App& parser, Arguments& arguments) {
  std::vector<CLI::Option*> options;
  for (const View& view : kViews) {
    options.push_back(parser.add_flag_callback(
        view.flag, [&arguments, &view] { arguments.view = &view; }, view.help));
  }
  options.push_back(parser
                        .add_option("--callers", arguments.callers,
                                    "The lines of your code that lead to a symbol")
                        ->type_name("REGEX"));
  options.push_back(parser
                        .add_option("--source", arguments.source,
                                    "The source of matching functions or files, line by line")
                        ->type_name("REGEX"));
  options.push_back(parser.add_flag("--resources", arguments.resources,
                                    "Memory, CPU, I/O and throttling over time"));
  for (CLI::Option* option : options) option->group("Views (without one: an overview)");
  parser.parse_complete_callback([options] {
    std::vector<std::string> given;
    for (const CLI::Option* option : options) {
      if (option->count() != 0) given.push_back(option->get_name());
    }
    if (given.size() > 1)
      throw CLI::ValidationError(given[0] + " and " + given[1] + " are both views; choose one");
  });
}

void add_filters(CLI::App& parser, Arguments& arguments) {
  report::Filters& filters = arguments.filters;
  const auto add = [&](const char* flag, auto& value, const char* type, const char* help) {
    return parser.add_option(flag, value, help)
        ->type_name(type)
        ->allow_extra_args(false)
        ->group("Filters");
  };
  add("--focus", filters.focus, "REGEX", "Only stacks with a matching frame");
  add("--ignore", filters.ignore, "REGEX", "No stacks with a matching frame");
  add("--hide", filters.hide, "REGEX", "Remove matching frames; their time goes to the caller");
  add("--thread", filters.threads, "THREAD", "main, all, a thread id, or a pattern for its name");
  add("--pid", filters.pids, "PID", "Only this process")->delimiter(',');
  add("--rank", filters.ranks, "RANK", "Only this rank of a distributed job")->delimiter(',');
  add("--region", filters.regions, "NAME", "Only inside this sprof.region()");
  add("--from", arguments.from, "TIME", "Skip the start of the recording, such as 30s");
  add("--to", arguments.to, "TIME", "Stop at this time, such as 2m");
  parser.add_flag("--python-only", filters.python_only, "Only Python frames")->group("Filters");
  parser.add_flag("--all-frames", filters.all_frames, "Keep the interpreter's call plumbing")
      ->group("Filters");
}

void add_output_options(CLI::App& parser, Arguments& arguments) {
  parser.add_option("--metric", arguments.metric, "cpu, wall, gpu, or the recorded event")
      ->type_name("METRIC");
  CLI::Option* format =
      parser.add_option("--format", arguments.format, "Default: text, or as -o ends")
          ->check(CLI::IsMember(format_names()));
  parser
      .add_flag_callback(
          "--folded", [&arguments] { arguments.format = "folded"; }, "Stacks for a flame graph")
      ->excludes(format);
  parser.add_option("--unit", arguments.unit, "What folded stacks count")
      ->check(CLI::IsMember({"samples", "us"}));
  parser.add_option("-o,--output", arguments.output, "Write to a file")->type_name("OUT");
  parser.add_option("-n,--limit", arguments.limit, "Rows of text; 0 for all")->type_name("ROWS");
  parser.add_flag("--full-names", arguments.full_names,
                  "Keep C++ template arguments and parameters");
  parser.add_flag("--no-source", arguments.no_source, "Leave source text out of an HTML page");
}

}  // namespace

Command add_report_command(CLI::App& app) {
  auto arguments = std::make_shared<Arguments>();
  CLI::App* parser = app.add_subcommand("report", "Show where a recorded job's time went");
  parser->add_option("files", arguments->files, "Recordings to merge; default sprof.data")
      ->type_name("FILE");
  add_output_options(*parser, *arguments);
  add_views(*parser, *arguments);
  add_filters(*parser, *arguments);
  parser->footer(
      "Examples:\n"
      "  sprof report --by-line --from 10s\n"
      "  sprof report --by-line --metric wall --thread main\n"
      "  sprof report --callers pickle\n"
      "  sprof report --source train_step\n"
      "  sprof report -o profile.html");
  return {parser, [arguments](const auto& /*from_dashes*/) { return run(*arguments); }};
}

}  // namespace sprof::cli
