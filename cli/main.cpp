#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "base/files.h"
#include "cli/command.h"
#include "cli/help.h"
#include "cli/terminal.h"
#include "sampler/protocol/gpu_messages.h"

namespace sprof::cli {
namespace {

// Otherwise our first file would get a standard stream's number. The job still finds it closed.
void hold_closed_standard_streams() {
  for (int fd = 0; fd <= 2; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDWR | O_CLOEXEC);
  }
}

std::string version_text() {
  const bool has_gpu = ::access(installed_path(gpu::kLibraryFileName).c_str(), F_OK) == 0;
  return has_gpu ? "sprof " SPROF_VERSION
                 : "sprof " SPROF_VERSION " (no GPU support: built without CUPTI's headers)";
}

int refuse_usage(const Command* command, const std::string& message) {
  const std::string name = command != nullptr ? command->parser->get_name() + " " : "";
  say(message + " See `sprof " + name + "--help`.");
  return command != nullptr ? command->usage_status : 2;
}

int run(int argc, char** argv) {
  CLI::App app("A sampling profiler for Python and PyTorch training.", "sprof");
  app.set_version_flag("--version", version_text);
  app.require_subcommand(0, 1);
  app.footer(
      "Examples:\n  sprof record -- python train.py\n  sprof report\n\nEach command has its own "
      "--help; all are in `man sprof-profiler`.");
  std::vector<Command> commands = {add_record_command(app), add_report_command(app),
                                   add_diff_command(app),   add_top_command(app),
                                   add_dump_command(app),   add_info_command(app),
                                   add_list_command(app),   add_doctor_command(app)};
  for (Command& command : add_help_commands(app)) commands.push_back(std::move(command));
  const auto chosen = [&]() -> const Command* {
    for (const Command& command : commands) {
      if (command.parser->parsed()) return &command;
    }
    return nullptr;
  };

  char** const end = argv + argc;
  const bool wraps = argc > 1 && argv[1] == std::string_view("record");
  char** const dashes = wraps ? std::find(argv, end, std::string_view("--")) : end;
  std::string mistake;
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    mistake = std::string(error.what()) + ".";
  }
  const Command* command = chosen();
  // A mistyped word is the likely cause of whatever else is wrong.
  if (auto unknown = explain_unknown_word(app)) return refuse_usage(nullptr, *unknown);
  if (command != nullptr) mistake = explain_unknown_word(*command->parser).value_or(mistake);
  if (!mistake.empty()) return refuse_usage(command, mistake);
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
