#include "sampler/recorder.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/files.h"
#include "base/text.h"
#include "sampler/agent_environment.h"
#include "sampler/job.h"
#include "sampler/output_file.h"
#include "sampler/process_tree.h"

namespace sprof::sampler {
namespace {

constexpr uint64_t kShortestPauseNs = 2 * kNsPerMs;
constexpr uint64_t kPauseAfterNewProcessNs = 8 * kNsPerMs;
constexpr uint64_t kFlushIntervalNs = 800 * kNsPerMs;

recording::Session describe_session(const RecordOptions& options, const SamplingPlan& plan) {
  utsname system{};
  ::uname(&system);
  return {options.command,
          system.nodename,
          system.release,
          options.sprof_version,
          plan.perf_allowed ? "perf" : "timer",
          plan.event ? plan.event->name : "",
          read_clock_ns(CLOCK_REALTIME),
          plan.period_ns};
}

agent::Config configure_agent(const SamplingPlan& plan, const AgentListener& listener) {
  agent::Config config;
  config.socket_id = listener.socket_id();
  config.secret = listener.secret();
  config.period_ns = plan.period_ns;
  config.recorder_uid = ::geteuid();
  config.source = plan.source;
  config.may_move_to_timer = plan.may_move_to_timer ? 1 : 0;
  config.kernel_frames = plan.kernel_frames ? 1 : 0;
  if (plan.event && !plan.event->in_kernel) {
    config.counts_event = 1;
    config.event = plan.event->code;
  }
  return config;
}

// Done after the job has started, so that it inherits none of this.
void step_aside() {
  // Whoever is at the other end of a pipe should see it close when the job closes it.
  if (const UniqueFd null(::open("/dev/null", O_RDWR | O_CLOEXEC)); null) {
    ::dup2(null.get(), STDIN_FILENO);
    ::dup2(null.get(), STDOUT_FILENO);
  }
  for (const int fd : list_descriptors()) {
    const bool inherited = (::fcntl(fd, F_GETFD) & FD_CLOEXEC) == 0;
    if (fd > STDERR_FILENO && inherited) ::close(fd);
  }
  // Each of the job's libraries is held open.
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
}

// Short enough that a ring can take what all cores might sample meanwhile.
uint64_t longest_pause_ns(uint64_t period_ns) {
  constexpr uint64_t kTypicalSampleSize = 32 * kKiB;
  const auto cores = static_cast<uint64_t>(std::max(::sysconf(_SC_NPROCESSORS_ONLN), 1L));
  return std::clamp(agent::kRingSize / kTypicalSampleSize * period_ns / cores, 10 * kNsPerMs,
                    150 * kNsPerMs);
}

// ru_maxrss would include whatever this process was before exec.
uint64_t own_peak_bytes() {
  const std::string status = read_file("/proc/self/status").value_or("");
  std::string_view rest =
      std::string_view(status).substr(std::min(status.find("VmHWM"), status.size()));
  take_until(rest, ':');
  return leading_number(trim(rest)) * kKiB;
}

// Moves samples from the job to the file until the job ends or the file fails.
class RecordLoop {
 public:
  RecordLoop(ProfileSink& sink, ProcessTree& tree, AgentListener& listener, SignalRelay& relay,
             uint64_t start_ns, uint64_t period_ns)
      : sink_(sink),
        tree_(tree),
        listener_(listener),
        relay_(relay),
        start_ns_(start_ns),
        longest_pause_ns_(longest_pause_ns(period_ns)) {}

  void run(const Job& job) {
    uint64_t next_round_ns = start_ns_;
    uint64_t next_flush_ns = start_ns_ + kFlushIntervalNs;
    while (sink_.writer().error() == 0) {
      const bool signalled = wait_until(next_round_ns);
      if (signalled) relay_.relay_pending();
      if (signalled && job.has_ended()) break;
      const uint64_t now = monotonic_ns();
      if (now < next_round_ns) continue;
      next_round_ns = now + run_round();
      if (now >= next_flush_ns) {
        sink_.writer().flush(statistics(tree_.observed_cpu_ns()));
        next_flush_ns = now + kFlushIntervalNs;
      }
    }
    while (admit_arrivals()) {
    }
    tree_.inspect();
  }

  const recording::Statistics& statistics(uint64_t job_cpu_ns) {
    recording::Statistics& statistics = sink_.statistics();
    statistics.duration_ns = monotonic_ns() - start_ns_;
    statistics.actual_cpu_ns = job_cpu_ns;
    statistics.recorder_cpu_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    statistics.recorder_peak_bytes = own_peak_bytes();
    return statistics;
  }

 private:
  // Returns whether a signal has come.
  bool wait_until(uint64_t deadline_ns) {
    targets_.assign(1, {relay_.fd(), POLLIN, 0});
    listener_.add_poll_targets(targets_);
    const timespec timeout = to_timespec(deadline_ns - std::min(deadline_ns, monotonic_ns()));
    ::ppoll(targets_.data(), targets_.size(), &timeout, nullptr);
    if (std::any_of(targets_.begin() + 1, targets_.end(),
                    [](pollfd at) { return at.revents != 0; })) {
      admit_arrivals();
    }
    return targets_.front().revents != 0;
  }

  bool admit_arrivals() {
    std::vector<AgentArrival> arrivals = listener_.take_arrivals();
    for (AgentArrival& arrival : arrivals) tree_.admit(std::move(arrival));
    return !arrivals.empty();
  }

  // Returns the pause before the next round. Nothing wakes us for a sample, which would cost the
  // job a system call, so the pause follows how fast the rings fill.
  uint64_t run_round() {
    const double load = tree_.drain();
    const uint64_t processes_before = sink_.statistics().processes;
    tree_.inspect();
    // A process that was found before it has an agent may never get one.
    if (sink_.statistics().processes != processes_before)
      pause_ns_ = std::min(pause_ns_, kPauseAfterNewProcessNs / 2);
    const double wanted = static_cast<double>(pause_ns_) / std::max(load, 0.5);
    pause_ns_ = std::clamp(static_cast<uint64_t>(wanted), kShortestPauseNs, longest_pause_ns_);
    return pause_ns_;
  }

  ProfileSink& sink_;
  ProcessTree& tree_;
  AgentListener& listener_;
  SignalRelay& relay_;
  uint64_t start_ns_;
  uint64_t longest_pause_ns_;
  uint64_t pause_ns_ = kShortestPauseNs;
  std::vector<pollfd> targets_;
};

void wait_without_recording(const Job& job, SignalRelay& relay) {
  while (!job.has_ended()) {
    pollfd signals{relay.fd(), POLLIN, 0};
    ::poll(&signals, 1, -1);
    relay.relay_pending();
  }
}

}  // namespace

RecordResult record(const RecordOptions& options) {
  const SamplingPlan plan = make_plan(options.frequency_hz, options.source, options.event);
  std::optional<AgentListener> listener(std::in_place);
  const std::vector<std::string> environment = agent_environment(configure_agent(plan, *listener));
  SignalRelay relay;
  OutputFile output(options.output);
  recording::Writer writer(output.take_descriptor(), describe_session(options, plan));
  if (writer.error() != 0) {
    throw Error("cannot write {}: {}. Free some space, or choose another file with -o.",
                options.output, errno_text(writer.error()));
  }
  const uint64_t start_ns = monotonic_ns();
  ProfileSink sink(writer, start_ns, options.notify);
  for (const std::string& notice : plan.notices) sink.notice(notice);

  const Job job(options.command, environment, relay);
  output.keep();
  step_aside();

  std::optional<JobEnd> end;
  std::string failure;
  try {
    ProcessTree tree(sink, plan, job.pid());
    RecordLoop loop(sink, tree, *listener, relay, start_ns, plan.period_ns);
    loop.run(job);
    if (writer.error() == 0) {
      end = job.wait();
      writer.finish(loop.statistics(tree.finish(end->cpu_ns)), end->ending);
    }
    if (writer.error() != 0) {
      failure = fmt::format("cannot write {}: {}", options.output, errno_text(writer.error()));
    }
  } catch (const std::exception& error) {
    failure = error.what();
  }
  listener.reset();
  if (!failure.empty()) {
    options.warn(
        fmt::format("recording has stopped, and the job is not affected: {}. What was "
                    "recorded so far can be read.",
                    failure));
  }
  if (!end) {
    wait_without_recording(job, relay);
    end = job.wait();
  }
  return {end->ending, sink.statistics(), writer.bytes_written(), failure.empty()};
}

}  // namespace sprof::sampler
