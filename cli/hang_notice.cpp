#include "cli/hang_notice.h"

#include <fmt/core.h>
#include <malloc.h>

#include <filesystem>

#include "base/clock.h"
#include "base/error.h"
#include "report/analysis/hangs/hang_text.h"
#include "report/analysis/hangs/last_hang.h"

namespace sprof::cli {
namespace {

std::optional<report::Hang> look_for_hang(const std::string& path,
                                          const report::HangSearch& search) {
  std::optional<report::Hang> hang;
  try {
    // To open a pipe would disturb whoever is at its other end.
    if (std::filesystem::is_regular_file(path)) hang = report::find_last_hang(path, search);
  } catch (const std::exception&) {
    // The file has been moved. A report on it will tell.
  }
  // What one thread has freed, no other would use.
  ::malloc_trim(0);
  return hang;
}

}  // namespace

std::vector<std::string> explain_stall(const std::string& path,
                                       const std::atomic<bool>& is_cancelled) {
  // Another host's first rank may be saving a checkpoint.
  constexpr uint64_t kPatienceWithOtherHostsNs = 120 * kNsPerSecond;
  const auto give_up_if_cancelled = [&](double /*share*/) {
    if (is_cancelled) throw Error("the job has ended");
  };
  const std::optional<report::Hang> hang = look_for_hang(path, {.on_read = give_up_if_cancelled});
  if (!hang || !hang->goes_on ||
      (hang->all_wait && hang->groups.size() == 1 && !hang->has_first_rank &&
       hang->length_ns < kPatienceWithOtherHostsNs)) {
    return {};
  }
  std::vector<std::string> lines = summarize(*hang);
  lines.front() =
      fmt::format("the job seems to hang: {}. See: sprof report {}", describe_stall(*hang), path);
  return lines;
}

std::vector<std::string> summarize_hang(const std::string& path) {
  const std::optional<report::Hang> hang = look_for_hang(path, {});
  return hang ? summarize(*hang) : std::vector<std::string>();
}

}  // namespace sprof::cli
