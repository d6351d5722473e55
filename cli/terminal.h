#pragma once

#include <functional>
#include <ostream>
#include <string>

#include "report/output/text.h"

namespace sprof::cli {

// One line of sprof's own, on stderr. It may quote the job's command, so it is masked.
void say(const std::string& message);

// The width and colour that suit standard output.
[[nodiscard]] report::TextStyle stdout_style();

// Runs `write` on the file at `path`, or on standard output if that is empty or "-". Throws Error
// if not all of it could be written.
void write_output(const std::string& path, const std::function<void(std::ostream&)>& write);

}  // namespace sprof::cli
