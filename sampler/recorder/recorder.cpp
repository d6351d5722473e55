#include "sampler/recorder/recorder.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "sampler/launch/agent_environment.h"
#include "sampler/launch/job.h"
#include "sampler/launch/process_name.h"
#include "sampler/procfs/proc_files.h"
#include "sampler/recorder/session.h"

namespace sprof::sampler {
namespace {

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
  raise_descriptor_limit();
}

}  // namespace

recording::Ending record(const RecordOptions& options) {
  const SamplingPlan plan = make_plan(options.frequency_hz, options.source, options.event);
  std::optional<AgentListener> listener(std::in_place);
  agent::Config config = configure_agent(plan, *listener);
  config.relay_pid = static_cast<uint32_t>(::getpid());
  std::vector<std::string> environment = agent_environment(config);
  const GpuSetup gpu_setup(options.gpu);
  gpu_setup.extend(environment);
  SignalRelay relay;
  OutputFile output(options.output, options.warn);
  recording::Writer writer = open_writer(output, options.command, options, plan);
  const Window window = window_for(options);
  ProfileSink sink(writer, window.begin_ns, options.notify);
  for (const std::string& notice : plan.notices) sink.notice(notice);
  if (!proc_shows_our_pids()) {
    sink.notice(
        "/proc belongs to another pid namespace, so waits have no stacks and programs without "
        "sprof's agent are missed; mount this namespace's own");
  }

  hide_last_arguments(options.command.size());
  const Job job(options.command, environment, relay);
  output.keep();
  step_aside();

  std::optional<JobEnd> end;
  std::string failure;
  try {
    GpuSession gpu(sink, gpu_setup, options.notify);
    gpu.watch_devices();
    ProcessTree tree(sink, plan, job.pid(), options.delay_ns == 0);
    tree.expect_agents(*listener, gpu);
    RecordLoop loop(sink, tree, window, plan.period_ns, &*listener, &gpu);
    StallWatch stall_watch(options.explain_stall, output.name(), options.notify);
    loop.report_progress_to(stall_watch);
    loop.run(job.end_fd(), [] { return true; });
    stall_watch.cancel();
    const bool has_stalled = stall_watch.has_stalled(monotonic_ns());
    if (job.has_ended()) end = job.wait();
    if (!end) gpu.end_early();
    const recording::Ending ending = end ? end->ending : recording::Ending{.unknown = true};
    const uint64_t cpu_ns = tree.finish(end ? std::optional(end->cpu_ns) : std::nullopt);
    gpu.finish();
    writer.finish(loop.statistics(cpu_ns), ending);
    output.recover(writer.file());
    if (writer.error() == 0) {
      options.on_complete({ending, sink.statistics(), writer.file_size(), output.name(),
                           has_stalled, sink.has_lacked_memory()});
    }
    if (writer.error() != 0) {
      failure = fmt::format("cannot write {}: {}", output.name(), errno_text(writer.error()));
    }
    if (writer.error() == ENOSPC) {
      failure +=
          " (sprof stops once its file is larger than the space that is left; use --max-size, or "
          "-o on another disk)";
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
  return (end ? *end : job.wait()).ending;
}

}  // namespace sprof::sampler
