// The formats that hold whole stacks for another program, or for a browser.
#pragma once

#include "cli/report_arguments.h"

namespace sprof::cli {

// Of all that `sprof report` writes.
[[nodiscard]] std::vector<std::string> format_names();

// Empty if the name's ending is that of no format.
[[nodiscard]] std::string_view format_implied_by(const std::string& output);

// `wanted` if it is given, or else what the name of the output implies. Throws Error for a name
// that promises a kind of file which sprof does not write.
[[nodiscard]] std::string choose_format(const std::string& wanted, const std::string& output);

// Throws Error if the name of a recording would pass it off as something to look at.
void check_recording_name(const std::string& output);

[[nodiscard]] bool is_export(std::string_view format);

// Throws Error if HTML written to `output` would fill a terminal.
void keep_page_off_terminal(const std::string& output);

int run_export(const ReportRequest& request);

}  // namespace sprof::cli
