#include "report/output/dump.h"

#include <sys/mman.h>

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "cli/command.h"
#include "cli/numbers.h"
#include "cli/terminal.h"
#include "report/analysis/quality.h"
#include "report/loading/loader.h"
#include "sampler/recorder/attach.h"

namespace sprof::cli {
namespace {

struct Arguments {
  int pid = 0;
  std::string format = "text";
  report::Filters filters;
};

int run(const Arguments& arguments) {
  const UniqueFd file(::memfd_create("sprof-dump", MFD_CLOEXEC));
  if (!file) throw Error("cannot make a file in memory: {}", errno_text(errno));
  sampler::write_snapshot(arguments.pid, UniqueFd(::dup(file.get())));
  const report::Profile profile =
      report::load_profile({fmt::format("/proc/self/fd/{}", file.get())}, {});
  const report::Selection selection(profile, arguments.filters, report::Metric::kWall);
  for (const std::string& warning : list_warnings(selection)) say(warning);
  write_output("", [&](std::ostream& out) {
    if (arguments.format == "json") return write_dump_json(out, selection);
    write_dump_text(out, selection, stdout_style());
  });
  return 0;
}

}  // namespace

Command add_dump_command(CLI::App& app) {
  auto arguments = std::make_shared<Arguments>();
  CLI::App* parser =
      app.add_subcommand("dump", "Print what every thread of a running job is doing");
  parser->add_option("-p,--pid", arguments->pid, "The process; its descendants are included")
      ->type_name("PID")
      ->transform(process_id())
      ->required();
  parser->add_option("--format", arguments->format, "Default: text")
      ->check(CLI::IsMember({"text", "json"}));
  parser
      ->add_option("--thread", arguments->filters.threads,
                   "main, a thread id, or a pattern for its name")
      ->type_name("THREAD")
      ->allow_extra_args(false);
  parser->add_flag("--python-only", arguments->filters.python_only, "Only Python frames");
  parser->add_flag("--all-frames", arguments->filters.all_frames,
                   "Keep the interpreter's internal frames");
  parser->footer("Example:\n  sprof dump -p $(pgrep -o torchrun) --thread main --python-only");
  return {parser, [arguments](const auto& /*from_dashes*/) { return run(*arguments); }};
}

}  // namespace sprof::cli
