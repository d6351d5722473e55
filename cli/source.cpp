#include "cli/source.h"

#include "base/error.h"

namespace sprof::cli {

int run_source(const ReportRequest& /*request*/) {
  throw Error("this build has no --source. Use --by-line.");
}

}  // namespace sprof::cli
