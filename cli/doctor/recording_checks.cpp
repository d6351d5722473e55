#include <unistd.h>

#include <filesystem>

#include "base/clock.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/doctor/checks.h"
#include "report/output/info.h"
#include "sampler/cpython/layout.h"

namespace sprof::cli::doctor {
namespace {

constexpr uint64_t kSpinNs = 150 * kNsPerMs;
constexpr std::string_view kMark = "sprof-doctor ";

// Any Python runs it, even 2. A wrapper or sitecustomize may print too, hence the mark.
constexpr const char* kPythonJob = R"(
import os, platform, sys
def sprof_doctor_trial():
    end = os.times()[0] + 0.15
    while os.times()[0] < end:
        sum(range(20000))
sprof_doctor_trial()
name = platform.python_implementation() + " " + platform.python_version()
for line in [name + ", " + sys.executable] + sys.path:
    print("sprof-doctor " + line)
)";

std::string find_python() {
  for (const char* name : {"python", "python3"}) {
    for (std::string_view folders = environment_variable("PATH"); !folders.empty();) {
      std::string program = fmt::format("{}/{}", take_until(folders, ':'), name);
      // A folder may be entered, which is the same permission.
      std::error_code missing;
      if (::access(program.c_str(), X_OK) == 0 &&
          std::filesystem::is_regular_file(program, missing))
        return program;
    }
  }
  return {};
}

std::vector<std::string> marked_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = take_until(text, '\n');
    if (line.starts_with(kMark) && line != kMark) lines.emplace_back(line.substr(kMark.size()));
  }
  return lines;
}

}  // namespace

void spin_briefly() {
  const uint64_t end_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID) + kSpinNs;
  while (read_clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) {
    for (volatile int i = 0; i < 100'000;) i = i + 1;
  }
}

Check check_recording(const ScratchFolder& scratch) {
  const Check check{.name = "recording", .lost = "sprof record -- COMMAND"};
  const auto broken = [&](const std::string& why) {
    Check result = check.missing(
        why, {"install sprof again, on a file system that allows running programs, and keep its "
              "bin and lib folders together"});
    result.status = Status::kBroken;
    return result;
  };
  const std::string file = scratch.file("native.data");
  const Outcome run = run_sprof({"record", "-q", "--gpu", "off", "-o", file, "--",
                                 read_link("/proc/self/exe"), "doctor", "--act-as", "spinner"});
  if (!run.succeeded) return broken(run.text);
  const report::RecordingInfo info = report::read_info({file});
  if (info.summary.statistics.samples == 0) return broken("a busy program gave no samples");
  return check.ok(
      fmt::format("a trial gave {}, from {}", count_of(info.summary.statistics.samples, "sample"),
                  info.summary.session.source == "perf" ? "perf events" : "CPU timers"));
}

PythonCheck check_python(const std::string& program, const ScratchFolder& scratch) {
  const Check check{.name = "Python", .lost = "Python frames. Its stacks have native frames only"};
  const Remedy choose{"activate the job's environment, or name its Python with --python"};
  const std::string python = program.empty() ? find_python() : program;
  if (python.empty()) return {check.untried("there is none on PATH; name one with --python")};
  const std::string file = scratch.file("python.data");
  const Outcome run =
      run_sprof({"record", "-q", "--gpu", "off", "-o", file, "--", python, "-B", "-c", kPythonJob});
  const std::vector<std::string> lines = marked_lines(run.text);
  if (!run.succeeded || lines.empty()) {
    return {check.missing(
        fmt::format("{} did not run: {}", python, run.succeeded ? "it is no Python" : run.text),
        choose)};
  }
  std::vector<std::string> folders(lines.begin() + 1, lines.end());
  if (contains(run_sprof({"report", file, "--folded"}).text, "sprof_doctor_trial (")) {
    return {check.ok(lines[0]), std::move(folders)};
  }
  std::string found = "no frames were read from " + lines[0];
  for (const std::string& notice : report::read_info({file}).summary.notices) {
    if (contains(notice, "Python") || contains(notice, "native")) found += "; " + notice;
  }
  return {check.missing(found, {fmt::format("use a dynamically linked CPython from 3.{} to 3.{}",
                                            python::kOldestMinor, python::kNewestMinor)}),
          std::move(folders)};
}

}  // namespace sprof::cli::doctor
