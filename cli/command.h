#pragma once

#include <functional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace sprof::cli {

// A subcommand. `run` is called once its flags are parsed, and returns the exit status. A command
// that wraps another is given the arguments from "--" on, untouched.
struct Command {
  CLI::App* parser;
  std::function<int(const std::vector<std::string>& from_dashes)> run;
  int usage_status = 2;
  int failure_status = 1;
};

Command add_record_command(CLI::App& app);
Command add_report_command(CLI::App& app);
Command add_diff_command(CLI::App& app);
Command add_top_command(CLI::App& app);
Command add_dump_command(CLI::App& app);
Command add_info_command(CLI::App& app);
Command add_list_command(CLI::App& app);
Command add_doctor_command(CLI::App& app);

}  // namespace sprof::cli
