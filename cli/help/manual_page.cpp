#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/help/interface.h"

namespace sprof::cli::help {
namespace {

constexpr std::string_view kIntroduction = R"(.SH SYNOPSIS
.B sprof record
.RI [ OPTION ...]
.B \-\-
.IR COMMAND ...
.br
.B sprof report
.RI [ FILE "...] [" OPTION ...]
.SH DESCRIPTION
sprof shows which lines of a job the time went to: on the CPU, waiting, or on the GPU.
The job runs unchanged, without root.
.PP
glibc has an unrelated program and page named
.BR sprof (1).
)";

constexpr std::string_view kEnding = R"(.SH ENVIRONMENT
.TP
.B NO_COLOR
If it is not empty, nothing is coloured.
.TP
.B COLUMNS
The width of text that does not go to a terminal.
.TP
.B SPROF_CUPTI
The libcupti to use in place of the job's own.
.SH EXIT STATUS
.B sprof record
ends as its job did.
Its own failures exit with 125, a command that cannot be run with 126,
and one that is not found with 127.
.B sprof diff
exits with 1 for a regression beyond its threshold, and with 2 for trouble.
Other commands exit with 1 for a failure, and with 2 for a wrong command line.
.SH FILES
.TP
.I sprof.data
The default recording.
)";

std::string roff(std::string_view text) {
  std::string escaped = "\\&";  // So that a leading dot is no request.
  for (const char letter : text) {
    switch (letter) {
      case '\\':
        escaped += "\\e";
        break;
      case '-':
        escaped += "\\-";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      case '`':
        escaped += "\\(ga";
        break;
      default:
        escaped += letter;
    }
  }
  return escaped;
}

void write_option(std::ostream& out, const Option& option) {
  const std::string value =
      option.choices.empty() ? option.value : fmt::format("{}", fmt::join(option.choices, "|"));
  out << fmt::format(".TP\n\\fB{}\\fR{}\\fI{}\\fR\n{}\n",
                     roff(fmt::format("{}", fmt::join(option.flags, ", "))),
                     option.flags.empty() ? "" : " ", roff(value), roff(option.description));
  if (!option.default_value.empty()) out << roff("(default: " + option.default_value + ")") << '\n';
}

// Its indented lines are commands.
void write_footer(std::ostream& out, std::string_view footer) {
  out << ".PP\n";
  while (!footer.empty()) {
    const std::string_view line = take_until(footer, '\n');
    if (line.starts_with(' ')) {
      out << ".EX\n" << roff(line) << "\n.EE\n";
    } else {
      out << (line.empty() ? ".PP" : roff(line)) << '\n';
    }
  }
}

}  // namespace

void write_manual_page(std::ostream& out, const Interface& interface) {
  // Naming sprof here too would make `man sprof` lead to this page in place of glibc's.
  out << ".TH SPROF\\-PROFILER 1 \"\" \"sprof " SPROF_VERSION "\"\n.nh\n.ad l\n.SH NAME\n"
      << "sprof\\-profiler \\- " << interface.description << '\n'
      << kIntroduction << ".SH COMMANDS\n";
  for (const Subcommand& command : interface.commands) {
    out << fmt::format(".SS sprof {}\n{}.\n", command.name, roff(command.description));
    for (const Option& option : command.options) {
      if (option.flags.empty() || option.flags.back() != "--help") write_option(out, option);
    }
    write_footer(out, command.footer);
  }
  out << kEnding;
}

}  // namespace sprof::cli::help
