#include "sampler/recorder/session.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "sampler/procfs/proc_files.h"

namespace sprof::sampler {

recording::Session describe_session(const std::vector<std::string>& command,
                                    const RecordOptions& options, const SamplingPlan& plan) {
  utsname system{};
  ::uname(&system);
  const char* source = plan.perf_allowed ? "perf" : "timer";
  return {command,
          system.nodename,
          system.release,
          options.sprof_version,
          plan.attached ? "attach" : source,
          plan.event ? plan.event->name : "",
          read_clock_ns(CLOCK_REALTIME) + options.delay_ns,
          plan.period_ns};
}

recording::Masker make_masker(std::optional<int> attached_pid) {
  recording::Masker masker;
  if (attached_pid) masker.learn_from(read_environment(*attached_pid));
  return masker;
}

recording::Writer open_writer(OutputFile& output, const std::vector<std::string>& command,
                              const RecordOptions& options, const SamplingPlan& plan,
                              std::optional<int> attached_pid) {
  if (options.max_size && !output.is_regular()) {
    throw Error("--max-size needs a regular file, and {} is none.", options.output);
  }
  if (const std::string directory(directory_name(output.path()));
      options.max_size && ::access(directory.c_str(), W_OK) != 0) {
    throw Error(
        "--max-size replaces the file now and then, and cannot write to {}: {}. Choose another "
        "place with -o.",
        directory, errno_text(errno));
  }
  recording::Writer writer(output.take_descriptor(), describe_session(command, options, plan),
                           make_masker(attached_pid));
  if (writer.error() != 0) {
    throw Error("cannot write {}: {}. Free some space, or choose another file with -o.",
                output.name(), errno_text(writer.error()));
  }
  if (output.is_regular()) writer.manage_file(output.path(), options.max_size);
  return writer;
}

agent::Config configure_agent(const SamplingPlan& plan, const AgentListener& listener) {
  agent::Config config;
  config.socket_id = listener.socket_id();
  config.secret = listener.secret();
  config.period_ns = plan.period_ns;
  config.recorder_uid = ::geteuid();
  config.source = plan.source;
  config.system_frames = plan.system_frames ? 1 : 0;
  if (plan.event && !plan.event->in_system_mode) {
    config.counts_event = 1;
    config.event = plan.event->code;
  }
  return config;
}

Window window_for(const RecordOptions& options) {
  Window window{monotonic_ns() + options.delay_ns};
  if (options.duration_ns) window.end_ns = window.begin_ns + *options.duration_ns;
  return window;
}

}  // namespace sprof::sampler
