#include "cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "base/clock.h"
#include "base/files.h"

namespace sprof::cli {
namespace {

constexpr uint64_t kQuietNs = 300 * kNsPerMs;
constexpr uint64_t kRedrawNs = 100 * kNsPerMs;

// There is one terminal, so there is one line.
size_t shown_width = 0;

// A job in the background would write over the prompt.
bool owns_terminal() {
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  return ::isatty(STDERR_FILENO) != 0 && (foreground <= 0 || foreground == ::getpgrp());
}

}  // namespace

void show_progress(std::string_view activity, double share) {
  static uint64_t due_ns = monotonic_ns() + kQuietNs;
  if (monotonic_ns() < due_ns) return;
  due_ns = monotonic_ns() + kRedrawNs;
  if (!owns_terminal()) return;
  const std::string line = fmt::format("sprof: {} {:.0f}%", activity, 100 * std::min(share, 1.0));
  shown_width = std::max(shown_width, line.size());
  std::ignore = write_all(STDERR_FILENO, fmt::format("\r{:{}}", line, shown_width));
}

void clear_progress() {
  if (shown_width == 0) return;
  std::ignore = write_all(STDERR_FILENO, fmt::format("\r{:{}}\r", "", shown_width));
  shown_width = 0;
}

}  // namespace sprof::cli
