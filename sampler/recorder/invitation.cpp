#include "sampler/recorder/invitation.h"

#include "base/error.h"
#include "base/files.h"
#include "sampler/launch/agent_environment.h"
#include "sampler/protocol/gpu_messages.h"
#include "sampler/recorder/session.h"

namespace sprof::sampler {

Invitation::Invitation(const RecordOptions& options, bool with_agent)
    : gpu_setup_(with_agent ? options.gpu : "off") {
  if (!with_agent) return;
  plan_ = make_plan(options.frequency_hz, options.source, {});
  plan_.invited = true;
  listener_.emplace();
}

void Invitation::wait_for_job() const {
  tell(std::to_string(::getpid()));
  if (listener_) {
    agent::Config config = configure_agent(plan_, *listener_);
    config.tracer_pid = static_cast<uint32_t>(::getpid());
    std::vector<std::string> environment = agent_environment(config);
    gpu_setup_.extend(environment);
    // PC sampling must be set up as a context is made, and cannot safely be stopped.
    const std::string mode = fmt::format("{}=", gpu::kModeVariable);
    for (const std::string& entry : environment)
      tell(entry.starts_with(mode) ? mode + "time" : entry);
  }
  tell("");
  if (char ready = 0; ::read(STDIN_FILENO, &ready, 1) != 1) throw Error("the job has withdrawn.");
}

void Invitation::tell(std::string_view item) {
  std::ignore = write_all(STDOUT_FILENO, std::string(item) + '\0');
}

void Invitation::tell_path(const std::string& path) {
  tell(path.starts_with('/') ? path : read_link("/proc/self/cwd") + '/' + path);
}

void leave_job() {
  const int child = ::fork();
  if (child < 0) throw Error("cannot start a process: {}. Raise `ulimit -u`.", errno_text(errno));
  if (child > 0) ::_exit(0);
}

}  // namespace sprof::sampler
