#pragma once

#include "cli/report_arguments.h"

namespace sprof::cli {

// `sprof report --source`, as text, JSON or CSV.
int run_source(const ReportRequest& request);

}  // namespace sprof::cli
