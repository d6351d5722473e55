#include <sys/prctl.h>
#include <sys/resource.h>

#include <CLI/CLI.hpp>

#include "base/units.h"
#include "cli/command.h"
#include "cli/export.h"
#include "cli/hang_notice.h"
#include "cli/memory_notice.h"
#include "cli/numbers.h"
#include "cli/terminal.h"
#include "report/output/overview.h"
#include "sampler/launch/job.h"
#include "sampler/launch/output_name.h"
#include "sampler/recorder/attach.h"
#include "sampler/recorder/recorder.h"

namespace sprof::cli {
namespace {

constexpr int kOwnFailure = 125;
constexpr double kHighestRateHz = 10'000;

struct Arguments {
  sampler::RecordOptions options;
  std::string source = "auto";
  std::optional<int> pid;
  std::string invited;
  std::string frequency = fmt::format("{:g}", options.frequency_hz);
  std::string delay;
  std::string duration;
  std::string max_size;
  bool quiet = false;
};

// A shell tells a job that a signal killed from one that exited, and stops a loop only for the
// first.
int end_like(const recording::Ending& ending) {
  const auto signal = static_cast<int>(ending.signal);
  if (signal == 0) return static_cast<int>(ending.exit_code);
  // Our core would overwrite the job's.
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::prctl(PR_SET_DUMPABLE, 0);
  std::signal(signal, SIG_DFL);
  sigset_t only;
  ::sigemptyset(&only);
  ::sigaddset(&only, signal);
  ::sigprocmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(signal);
  return 128 + signal;
}

// A longer recording would keep the user waiting. Returns whether it was told.
bool tell_overview(const sampler::RecordResult& result) {
  constexpr uint64_t kLargestSize = 4 * kMiB;
  constexpr uint64_t kLeastDurationNs = kNsPerSecond / 2;
  if (result.file_size > kLargestSize || result.statistics.duration_ns < kLeastDurationNs)
    return false;
  try {
    const auto in_cpu_time = [](const report::Profile& /*profile*/) {
      return report::Metric::kCpu;
    };
    // This is within the recorder's memory budget. A shortened stack keeps what the summary names.
    const report::LoadOptions small{.most_nodes = 300'000, .most_entries = 80'000};
    for (const std::string& line :
         summarize(report::make_overview({result.output}, small, {}, in_cpu_time)))
      say(line);
    return true;
  } catch (const std::exception&) {
    // It went to a pipe or a device, has been moved, or has too many different stacks or steps.
    return false;
  }
}

void summarize(const sampler::RecordResult& result) {
  const recording::Ending& ending = result.ending;
  const bool ended_well = !ending.unknown && ending.exit_code == 0 && ending.signal == 0;
  if (!tell_overview(result) && !ended_well) {
    std::vector<std::string> lines;
    if (result.has_stalled) lines = summarize_hang(result.output);
    if (lines.empty() && result.lacked_memory) lines = summarize_running_out(result.output);
    for (const std::string& line : lines) say(line);
  }
  const recording::Statistics& totals = result.statistics;
  const std::string lost =
      totals.lost_samples != 0 ? fmt::format(", {} lost", format_count(totals.lost_samples)) : "";
  const bool is_default = result.output == sampler::RecordOptions().output;
  say(fmt::format("wrote {} ({}{}, {} of CPU time, {}). Next: sprof report{}", result.output,
                  count_of(totals.samples, "sample"), lost, format_duration(totals.actual_cpu_ns),
                  format_size(result.file_size), is_default ? "" : " " + result.output));
}

// The dashes may be left out. Any that follow then belong to the job.
std::vector<std::string> job_command(std::vector<std::string> unparsed,
                                     const std::vector<std::string>& from_dashes) {
  if (unparsed.empty())
    return {from_dashes.begin() + (from_dashes.empty() ? 0 : 1), from_dashes.end()};
  unparsed.insert(unparsed.end(), from_dashes.begin(), from_dashes.end());
  return unparsed;
}

void read_limits(Arguments& arguments) {
  constexpr uint64_t kLeastMaxSize = 16 * kKiB;
  sampler::RecordOptions& options = arguments.options;
  if (!arguments.delay.empty()) options.delay_ns = parse_duration_ns(arguments.delay, "--delay");
  if (!arguments.duration.empty())
    options.duration_ns = parse_duration_ns(arguments.duration, "--duration");
  if (options.duration_ns == 0U) throw Error("--duration must be more than zero.");
  if (!arguments.max_size.empty()) options.max_size = parse_size(arguments.max_size, "--max-size");
  if (options.max_size.value_or(kLeastMaxSize) < kLeastMaxSize) {
    throw Error("--max-size {} is too small. Give at least 16K; a bare number is bytes.",
                arguments.max_size);
  }
}

void check_target(const Arguments& arguments) {
  const sampler::RecordOptions& options = arguments.options;
  if (!arguments.pid && options.command.empty()) {
    throw Error("there is no command to record. Write it last: sprof record -- python train.py");
  }
  if (arguments.pid && !options.command.empty())
    throw Error("give either -p or a command, not both.");
  if (arguments.pid && (!options.event.empty() || arguments.source != "auto")) {
    throw Error("-e and --source need a job that sprof starts. Leave them out with -p.");
  }
  if (arguments.pid && options.gpu != "auto" && options.gpu != "off") {
    throw Error(
        "--gpu {} needs a job that sprof starts, as CUDA loads profilers only when it begins.",
        options.gpu);
  }
}

void choose_output(sampler::RecordOptions& options) {
  const sampler::OutputName name =
      sampler::name_output(options.output, options.output == sampler::RecordOptions().output,
                           sampler::RecorderPlace::of_this_process());
  check_recording_name(name.path);
  options.output = name.path;
  if (name.rank_was_added) {
    options.notify(fmt::format(
        "this is one of several tasks, so its recording is {}; -o with %r chooses the name",
        name.path));
  }
}

int run(Arguments& arguments) {
  sampler::RecordOptions& options = arguments.options;
  check_target(arguments);
  read_limits(arguments);
  options.frequency_hz = parse_rate_hz(arguments.frequency, "-F");
  if (options.frequency_hz < 1 || options.frequency_hz > kHighestRateHz) {
    throw Error("-F {} is out of range. Choose from 1 to {} samples a second.", arguments.frequency,
                kHighestRateHz);
  }
  if (arguments.source == "perf") options.source = sampler::SourceChoice::kPerf;
  if (arguments.source == "timer") options.source = sampler::SourceChoice::kTimer;
  options.sprof_version = SPROF_VERSION;
  options.warn = say;
  options.notify = [quiet = arguments.quiet](const std::string& text) {
    if (!quiet) say(text);
  };
  if (!arguments.quiet) options.explain_stall = explain_stall;
  options.on_complete = [&](const sampler::RecordResult& result) {
    if (!arguments.quiet) summarize(result);
  };
  choose_output(options);
  if (arguments.pid && !arguments.invited.empty()) {
    sampler::record_invited(*arguments.pid, options, arguments.invited == "agent");
    return 0;
  }
  if (arguments.pid) {
    sampler::record_attached(*arguments.pid, options);
    return 0;
  }
  try {
    return end_like(sampler::record(options));
  } catch (const sampler::LaunchError& error) {
    say(error.what());
    return error.exit_code();
  }
}

}  // namespace

Command add_record_command(CLI::App& app) {
  auto arguments = std::make_shared<Arguments>();
  sampler::RecordOptions& options = arguments->options;
  CLI::App* parser = app.add_subcommand("record", "Run a command and record where its time goes");
  parser
      ->add_option("-o,--output", options.output,
                   "The recording, with %h for host, %p for pid, %r for rank; an earlier one "
                   "becomes FILE.old")
      ->type_name("FILE")
      ->capture_default_str();
  parser
      ->add_option("-F,--frequency", arguments->frequency,
                   "Samples a second for each running thread")
      ->type_name("HZ")
      ->capture_default_str();
  parser->add_option("-e,--event", options.event, "Also sample this event; see `sprof list`")
      ->type_name("EVENT");
  parser->add_option("--source", arguments->source, "What triggers samples")
      ->check(CLI::IsMember({"auto", "perf", "timer"}))
      ->capture_default_str();
  parser
      ->add_option("--gpu", options.gpu,
                   "auto, time: kernels and who launched them; pc: lines inside kernels too")
      ->check(CLI::IsMember({"auto", "off", "time", "pc"}))
      ->capture_default_str();
  parser->add_option("-p,--pid", arguments->pid, "Attach to a running process and its descendants")
      ->type_name("PID")
      ->transform(process_id());
  parser->add_option("--delay", arguments->delay, "Start recording after this long, such as 90s")
      ->type_name("TIME")
      ->check(has_value());
  parser
      ->add_option("--duration", arguments->duration,
                   "Stop recording after this long; the job runs on")
      ->type_name("TIME")
      ->check(has_value());
  parser->add_option("--max-size", arguments->max_size, "Keep only the newest data, such as 200M")
      ->type_name("SIZE")
      ->check(has_value());
  parser->add_flag("-q,--quiet", arguments->quiet, "Print nothing but errors");
  // For the Python package.
  parser->add_option("--invited", arguments->invited)
      ->check(CLI::IsMember({"agent", "attach"}))
      ->group("");
  parser->prefix_command();
  parser->footer(
      "The command comes last, after --.\n\n"
      "Examples:\n"
      "  sprof record -- python train.py --epochs 1\n"
      "  sprof record -p 1234 --duration 30s\n"
      "  sprof record -F 999 -o short.data -- python step.py\n"
      "  srun sprof record -o run.%r.data -- python train.py\n"
      "  sprof record -e page-faults -- torchrun --nproc-per-node 2 train.py");
  const auto run_parsed = [arguments, parser](const std::vector<std::string>& from_dashes) {
    arguments->options.command = job_command(parser->remaining(), from_dashes);
    return run(*arguments);
  };
  return {parser, run_parsed, kOwnFailure, kOwnFailure};
}

}  // namespace sprof::cli
