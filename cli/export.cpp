#include "cli/export.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/units.h"
#include "cli/progress.h"
#include "cli/terminal.h"
#include "report/exports/chrome.h"
#include "report/exports/pprof.h"
#include "report/exports/speedscope.h"
#include "report/exports/svg.h"
#include "report/html/page.h"
#include "report/quality.h"

namespace sprof::cli {
namespace {

// Beyond this, a file with every sample is hundreds of megabytes, which a browser cannot parse.
constexpr uint64_t kMostOrderedSamples = 500'000;

bool is_terminal(const std::string& output) {
  return (output.empty() || output == "-") && ::isatty(STDOUT_FILENO) != 0;
}

report::TimedProfile load_timed(const ReportRequest& request, const report::LoadOptions& options,
                                const report::Profile* earlier = nullptr) {
  report::TimedProfile timed(request.arguments.files, options, earlier);
  // Whatever reads standard output may be writing to the terminal.
  if (!request.arguments.output.empty() && request.arguments.output != "-") {
    timed.watch_replays([](double share) { show_progress("writing", share); });
  }
  return timed;
}

report::Selection select(const ReportRequest& request, const report::Profile& profile,
                         report::Metric metric) {
  report::Selection selection(profile, request.arguments.filters, metric);
  for (const std::string& warning : list_warnings(selection)) say(warning);
  return selection;
}

void export_pprof(const ReportRequest& request) {
  if (is_terminal(request.arguments.output)) {
    throw Error("pprof's format is binary, and this is a terminal. Add -o profile.pb.gz.");
  }
  const report::Profile profile = load_profile(request.arguments.files, request.options);
  const report::Selection selection = select(request, profile, request.choose_metric(profile));
  write_output(request.arguments.output, [&](std::ostream& out) { write_pprof(out, selection); });
}

void export_svg(const ReportRequest& request) {
  const report::Profile profile = load_profile(request.arguments.files, request.options);
  const report::Selection selection = select(request, profile, request.choose_metric(profile));
  write_output(request.arguments.output, [&](std::ostream& out) { write_svg(out, selection); });
}

void export_speedscope(const ReportRequest& request) {
  const report::TimedProfile timed = load_timed(request, request.options);
  const report::Selection selection =
      select(request, timed.profile(), request.choose_metric(timed.profile()));
  const uint64_t samples = timed.count(selection);
  const bool merges = samples > kMostOrderedSamples;
  if (merges) {
    say(fmt::format(
        "speedscope could not open {} in order of time, so equal stacks are merged; a shorter "
        "span (--from, --to) or fewer threads would keep the order",
        count_of(samples, "sample")));
  }
  write_output(request.arguments.output, [&](std::ostream& out) {
    merges ? write_merged_speedscope(out, selection) : write_speedscope(out, timed, selection);
  });
}

void export_chrome(const ReportRequest& request) {
  const report::TimedProfile timed = load_timed(request, request.options);
  // A timeline without its waits would be mostly gaps.
  const report::Metric metric = request.arguments.metric.empty()
                                    ? report::Metric::kWall
                                    : request.choose_metric(timed.profile());
  if (metric == report::Metric::kEvent) {
    throw Error("a trace shows time, not {}. Leave out --metric, or use --format pprof.",
                request.arguments.metric);
  }
  const report::Selection selection = select(request, timed.profile(), metric);
  if (const uint64_t samples = timed.count(selection); samples > kMostOrderedSamples) {
    say(fmt::format(
        "a trace of {} may be too large for its viewer; --from, --to, --thread and --python-only "
        "make it smaller",
        count_of(samples, "sample")));
  }
  write_output(request.arguments.output,
               [&](std::ostream& out) { write_chrome(out, timed, selection); });
}

void export_page(const ReportRequest& request) {
  keep_page_off_terminal(request.arguments.output);
  report::LoadOptions options = request.options;
  options.native_lines = false;
  options.on_read = [](double share) { show_progress("looking for findings", share); };
  const report::Overview overview = make_overview(request.arguments.files, options,
                                                  request.arguments.filters, request.choose_metric);
  options.on_read = request.options.on_read;
  options.gpu_lines = true;
  const report::TimedProfile timed = load_timed(request, options, overview.profile.get());
  const report::Selection selection =
      select(request, timed.profile(), request.choose_metric(timed.profile()));
  write_output(request.arguments.output, [&](std::ostream& out) {
    write_page(out, timed, selection, overview, {.with_source = !request.arguments.no_source});
  });
}

struct Format {
  std::string_view name;
  std::vector<std::string_view> endings;
  void (*write)(const ReportRequest&) = nullptr;  // Only an export has one.
};

// The first that fits a file's name wins, so JSON comes after its dialects.
const Format kFormats[] = {
    {"pprof", {".pprof", ".pb.gz", ".pprof.gz"}, export_pprof},
    {"speedscope", {".speedscope", ".speedscope.json", "/speedscope.json"}, export_speedscope},
    {"chrome", {".chrome", ".chrome.json", ".trace", ".trace.json", "/trace.json"}, export_chrome},
    {"svg", {".svg"}, export_svg},
    {"html", {".html", ".htm"}, export_page},
    {"text", {}},
    {"json", {".json"}},
    {"csv", {".csv"}},
    {"folded", {".folded", ".collapsed"}},
};

const Format& format_named(std::string_view name) {
  return *std::ranges::find(kFormats, name, &Format::name);
}

}  // namespace

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  for (const Format& format : kFormats) names.emplace_back(format.name);
  return names;
}

std::string choose_format(const std::string& wanted, const std::string& output) {
  if (!wanted.empty()) return wanted;
  // With the slash, a bare trace.json is told from backtrace.json.
  std::string name = '/' + output;
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  for (const Format& format : kFormats) {
    for (const std::string_view ending : format.endings) {
      if (name.ends_with(ending)) return std::string(format.name);
    }
  }
  return "text";
}

bool is_export(std::string_view format) { return format_named(format).write != nullptr; }

void keep_page_off_terminal(const std::string& output) {
  if (is_terminal(output)) {
    throw Error("a page is for a browser, and this is a terminal. Add -o profile.html.");
  }
}

int run_export(const ReportRequest& request) {
  format_named(request.format).write(request);
  return 0;
}

}  // namespace sprof::cli
