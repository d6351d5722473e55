#include "cli/hang_notice.h"

#include <fmt/core.h>

#include <filesystem>

#include "base/clock.h"
#include "base/error.h"
#include "report/analysis/hangs/hang_text.h"
#include "report/steps/reading.h"

namespace sprof::cli {

std::vector<std::string> explain_stall(const std::string& path,
                                       const std::atomic<bool>& is_cancelled) {
  // These keep it within the recorder's memory budget.
  constexpr size_t kMostMarks = 1'200'000;
  constexpr size_t kMostNodes = 300'000;
  // Another host's first rank may be saving a checkpoint.
  constexpr uint64_t kPatienceWithOtherHostsNs = 120 * kNsPerSecond;
  try {
    // To read a pipe would take the recording from whoever is at its other end.
    if (!std::filesystem::is_regular_file(path)) return {};
    const std::optional<report::Hang> hang = report::find_hang(
        {path}, {.steps = std::make_shared<report::Steps>(report::read_steps({path}, kMostMarks)),
                 .most_nodes = kMostNodes,
                 .on_read = [&](double /*share*/) {
                   if (is_cancelled) throw Error("the job has ended");
                 }});
    if (!hang || !hang->goes_on ||
        (hang->all_wait && hang->groups.size() == 1 && !hang->has_first_rank &&
         hang->length_ns < kPatienceWithOtherHostsNs)) {
      return {};
    }
    std::vector<std::string> lines = {fmt::format("the job seems to hang: {}. See: sprof report {}",
                                                  describe_stall(*hang), path)};
    for (const std::string& group : describe_groups(*hang)) lines.push_back("  " + group);
    return lines;
  } catch (const std::exception&) {
    // The file has been moved, or has too many steps. A report on it will tell.
    return {};
  }
}

}  // namespace sprof::cli
