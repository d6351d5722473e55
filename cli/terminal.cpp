#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>

#include "base/environment.h"
#include "base/files.h"
#include "base/output_target.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "cli/progress.h"
#include "cli/report_file.h"
#include "recording/masker.h"

namespace sprof::cli {

void say(const std::string& message) {
  clear_progress();
  // One write, so that it does not mix with the job's output.
  std::ignore = write_all(
      STDERR_FILENO, "sprof: " + report::printable(recording::Masker().masked(message)) + "\n");
}

report::TextStyle stdout_style() {
  report::TextStyle style;
  style.width = leading_number(environment_variable("COLUMNS"));
  if (::isatty(STDOUT_FILENO) == 0) return style;
  if (winsize size{}; ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0) {
    style.width = size.ws_col;
  }
  if (style.width == 0) style.width = 80;
  style.colour = environment_variable("NO_COLOR").empty() && environment_variable("TERM") != "dumb";
  return style;
}

void write_output(const std::string& path, const std::function<void(std::ostream&)>& write) {
  clear_progress();
  if (!path.empty() && path != "-") {
    write_report_file(path, write);
  } else {
    write(std::cout);
    if (!std::cout.flush() && errno != EPIPE) refuse_output("the output", errno);
  }
  clear_progress();
}

}  // namespace sprof::cli
