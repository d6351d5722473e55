#include <fcntl.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/command.h"
#include "cli/terminal.h"

namespace sprof::cli {
namespace {

// Otherwise our first file would get a standard stream's number. The job still finds it closed.
void hold_closed_standard_streams() {
  for (int fd = 0; fd <= 2; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDWR | O_CLOEXEC);
  }
}

int run(int argc, char** argv) {
  CLI::App app("A sampling profiler for Python and PyTorch training.", "sprof");
  app.set_version_flag("--version", "sprof " SPROF_VERSION);
  app.require_subcommand(0, 1);
  app.footer("Example:\n  sprof record -- python train.py\n  sprof report");
  const Command commands[] = {
      add_record_command(app), add_report_command(app), add_diff_command(app), add_top_command(app),
      add_dump_command(app),   add_info_command(app),   add_list_command(app)};
  const auto chosen = [&]() -> const Command* {
    for (const Command& command : commands) {
      if (command.parser->parsed()) return &command;
    }
    return nullptr;
  };

  char** const end = argv + argc;
  const bool wraps = argc > 1 && argv[1] == std::string_view("record");
  char** const dashes = wraps ? std::find(argv, end, std::string_view("--")) : end;
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const Command* command = chosen();
    say(std::string(error.what()) + ". See `sprof " +
        (command != nullptr ? command->parser->get_name() + " " : "") + "--help`.");
    return command != nullptr ? command->usage_status : 2;
  }
  const Command* command = chosen();
  if (command == nullptr) {
    std::cerr << app.help();
    return 2;
  }
  try {
    return command->run({dashes, end});
  } catch (const std::exception& error) {
    say(error.what());
    return command->failure_status;
  }
}

}  // namespace
}  // namespace sprof::cli

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  sprof::cli::hold_closed_standard_streams();
  try {
    return sprof::cli::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "sprof: " << error.what() << '\n';
    return 125;
  }
}
