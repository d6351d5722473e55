// The file that a report goes to.
#pragma once

#include <functional>
#include <ostream>
#include <string>

namespace sprof::cli {

// Throws Error unless a report may go there: to a new or empty file, a stream, or over an earlier
// report. This is for telling the user before the work is done. Standard output always passes.
void check_report_file(const std::string& name);

// A file changes only once all of the report has been made. Throws Error as check_report_file
// does, and if not all of it could be written.
void write_report_file(const std::string& name, const std::function<void(std::ostream&)>& write);

}  // namespace sprof::cli
