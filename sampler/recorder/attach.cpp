#include "sampler/recorder/attach.h"

#include <sys/signalfd.h>

#include <cmath>
#include <csignal>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/error.h"
#include "sampler/launch/output_file.h"
#include "sampler/recorder/invitation.h"
#include "sampler/recorder/record_loop.h"
#include "sampler/recorder/session.h"
#include "sampler/recorder/tracer_process.h"
#include "sampler/sources/outside/permissions.h"
#include "sampler/sources/outside/thread_stop.h"

namespace sprof::sampler {
namespace {

SamplingPlan attach_plan(double frequency_hz) {
  SamplingPlan plan;
  plan.period_ns = static_cast<uint64_t>(std::llround(1e9 / frequency_hz));
  plan.attached = true;
  return plan;
}

// Ctrl-Z is among them, as stopping us at the wrong moment would leave a thread of the job stopped.
UniqueFd watch_signals() {
  sigset_t watched;
  ::sigemptyset(&watched);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGTSTP, SIGCHLD, ThreadStop::kQuitSignal})
    ::sigaddset(&watched, signal);
  UniqueFd fd(::signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd) throw Error("cannot watch for signals: {}", errno_text(errno));
  ::sigdelset(&watched, ThreadStop::kQuitSignal);
  for (const int signal : {SIGXFSZ, SIGPIPE, SIGTTOU}) ::sigaddset(&watched, signal);
  ::sigprocmask(SIG_BLOCK, &watched, nullptr);
  return fd;
}

// Returns whether to stop recording.
bool handle_signals(const UniqueFd& signals) {
  bool stop = false;
  signalfd_siginfo info{};
  while (::read(signals.get(), &info, sizeof(info)) == sizeof(info)) {
    ThreadStop::release_latecomers();
    if (info.ssi_signo == ThreadStop::kQuitSignal) {
      ThreadStop::wait_for_latecomers(ThreadStop::kForever);
      ::_exit(0);
    }
    if (info.ssi_signo == SIGTSTP) {
      ThreadStop::wait_for_latecomers();
      ::raise(SIGSTOP);
    }
    stop |= info.ssi_signo != SIGCHLD && info.ssi_signo != SIGTSTP;
  }
  return stop;
}

// `invitation` may be null.
void record(int pid, const RecordOptions& options, Invitation* invitation) {
  raise_descriptor_limit();
  AgentListener* const listener = invitation != nullptr ? invitation->listener() : nullptr;
  const SamplingPlan plan =
      listener != nullptr ? invitation->plan() : attach_plan(options.frequency_hz);
  const UniqueFd signals = watch_signals();
  OutputFile output(options.output, options.warn);
  if (invitation != nullptr) invitation->wait_for_job();
  if (invitation != nullptr && plan.attached) require_access(pid);
  recording::Writer writer = open_writer(output, read_command(pid), options, plan, pid);
  output.keep();
  if (invitation == nullptr) {
    options.notify(
        fmt::format("attached to {}{}", pid, options.duration_ns ? "" : "; press Ctrl-C to stop"));
  }

  const Window window = window_for(options);
  ProfileSink sink(writer, window.begin_ns, options.notify);
  for (const std::string& notice : plan.notices) sink.notice(notice);
  std::optional<GpuSession> gpu;
  if (listener != nullptr) gpu.emplace(sink, invitation->gpu_setup(), options.notify);
  ProcessTree tree(sink, plan, pid, false);
  if (gpu) tree.expect_agents(*listener, *gpu);
  RecordLoop loop(sink, tree, window, plan.period_ns, listener, gpu ? &*gpu : nullptr);
  if (invitation != nullptr) {
    tree.begin();
    Invitation::tell_path(output.path());
  }
  loop.run(signals.get(), [&] { return handle_signals(signals); });
  ThreadStop::wait_for_latecomers();
  if (gpu) gpu->end_early();
  const recording::Ending ending{.unknown = true};
  const uint64_t cpu_ns = tree.finish(std::nullopt);
  if (gpu) gpu->finish();
  writer.finish(loop.statistics(cpu_ns), ending);
  output.recover(writer.file());
  if (invitation != nullptr) Invitation::tell_path(output.path());
  if (writer.error() != 0) {
    throw Error("cannot write {}: {}. What was recorded so far can be read.", output.name(),
                errno_text(writer.error()));
  }
  options.on_complete({ending, sink.statistics(), writer.file_size(), output.name()});
}

void snapshot(int pid, UniqueFd file) {
  raise_descriptor_limit();
  const SamplingPlan plan = attach_plan(RecordOptions().frequency_hz);
  recording::Writer writer(std::move(file), describe_session(read_command(pid), {}, plan),
                           make_masker(pid));
  ProfileSink sink(writer, monotonic_ns(), [](const std::string& /*notice*/) {});
  ProcessTree tree(sink, plan, pid, false);
  tree.begin();
  tree.snapshot();
  writer.finish(sink.statistics(), {.unknown = true});
}

}  // namespace

void record_attached(int pid, const RecordOptions& options) {
  require_access(pid);
  run_in_tracer_process({SIGINT, SIGTERM, SIGHUP, SIGTSTP}, [&] { record(pid, options, nullptr); });
}

void record_invited(int pid, const RecordOptions& options, bool with_agent) {
  leave_job();
  run_in_tracer_process({SIGINT, SIGTERM, SIGHUP}, [&] {
    const struct Farewell {
      ~Farewell() { Invitation::tell("ended"); }
    } farewell;
    Invitation invitation(options, with_agent);
    record(pid, options, &invitation);
  });
}

void write_snapshot(int pid, UniqueFd file) {
  require_access(pid);
  run_in_tracer_process({}, [&] { snapshot(pid, std::move(file)); });
}

}  // namespace sprof::sampler
