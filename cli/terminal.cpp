#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include "base/environment.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/progress.h"
#include "report/safe_text.h"

namespace sprof::cli {

void say(const std::string& message) {
  clear_progress();
  // One write, so that it does not mix with the job's output.
  std::ignore = write_all(STDERR_FILENO, "sprof: " + report::printable(message) + "\n");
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
  const bool to_stdout = path.empty() || path == "-";
  std::ofstream file;
  if (!to_stdout) file.open(path, std::ios::binary);
  std::ostream& out = to_stdout ? std::cout : file;
  clear_progress();
  if (out) write(out);
  if (out.flush() || errno == EPIPE) return clear_progress();
  throw Error("cannot write {}: {}. Choose another place with -o.", to_stdout ? "the output" : path,
              errno_text(errno));
}

}  // namespace sprof::cli
