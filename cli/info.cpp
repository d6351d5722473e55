#include "report/info.h"

#include <CLI/CLI.hpp>

#include "cli/command.h"
#include "cli/terminal.h"
#include "report/quality.h"

namespace sprof::cli {
namespace {

struct Arguments {
  std::string file = "sprof.data";
  std::string format = "text";
};

int run(const Arguments& arguments) {
  const report::RecordingInfo info = report::read_info(arguments.file);
  for (const std::string& warning : report::list_warnings(info.summary)) {
    if (std::ranges::count(info.summary.notices, warning) == 0) say(warning);
  }
  write_output("", [&](std::ostream& out) {
    if (arguments.format == "json") return write_info_json(out, info);
    write_info_text(out, info, stdout_style());
  });
  return 0;
}

}  // namespace

Command add_info_command(CLI::App& app) {
  auto arguments = std::make_shared<Arguments>();
  CLI::App* parser = app.add_subcommand("info", "Show what was recorded, and how well");
  parser->add_option("file", arguments->file, "The recording")
      ->type_name("FILE")
      ->capture_default_str();
  parser->add_option("--format", arguments->format, "Default: text")
      ->check(CLI::IsMember({"text", "json"}));
  parser->footer("Example:\n  sprof info train.data");
  return {parser, [arguments](const auto& /*from_dashes*/) { return run(*arguments); }};
}

}  // namespace sprof::cli
