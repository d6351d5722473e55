#include "cli/export.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "cli/terminal.h"
#include "report/exports/pprof.h"
#include "report/quality.h"

namespace sprof::cli {
namespace {

report::Selection select(const ReportRequest& request, const report::Profile& profile,
                         report::Metric metric) {
  report::Selection selection(profile, request.arguments.filters, metric);
  for (const std::string& warning : list_warnings(selection)) say(warning);
  return selection;
}

void export_pprof(const ReportRequest& request) {
  const std::string& output = request.arguments.output;
  if ((output.empty() || output == "-") && ::isatty(STDOUT_FILENO) != 0) {
    throw Error("pprof's format is binary, and this is a terminal. Add -o profile.pb.gz.");
  }
  const report::Profile profile = load_profile(request.arguments.files, request.options);
  const report::Selection selection = select(request, profile, request.choose_metric(profile));
  write_output(output, [&](std::ostream& out) { write_pprof(out, selection); });
}

struct Format {
  std::string_view name;
  std::vector<std::string_view> endings;
  void (*write)(const ReportRequest&) = nullptr;  // Only an export has one.
};

// The first that fits a file's name wins, so JSON comes after its dialects.
const Format kFormats[] = {
    {"pprof", {".pprof", ".pb.gz", ".pprof.gz"}, export_pprof},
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

int run_export(const ReportRequest& request) {
  format_named(request.format).write(request);
  return 0;
}

}  // namespace sprof::cli
