#include "cli/doctor/remedies.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <charconv>

#include "base/files.h"

namespace sprof::cli::doctor {

Place detect_place() {
  if (std::getenv("KUBERNETES_SERVICE_HOST") != nullptr) return Place::kKubernetes;
  // The second is Podman's, which takes Docker's options.
  const bool contained =
      ::access("/.dockerenv", F_OK) == 0 || ::access("/run/.containerenv", F_OK) == 0;
  return contained ? Place::kDocker : Place::kHost;
}

Remedy set_sysctl(const std::string& settings) {
  const std::string command = "sudo sysctl " + settings;
  return {command, "on the host, not in the container: " + command,
          "on the node, not in the pod: " + command};
}

Remedy add_capabilities(const std::vector<std::string>& names, std::string host) {
  // An added capability is in effect only for root.
  const bool is_root = ::geteuid() == 0;
  return {std::move(host),
          fmt::format("docker run --cap-add {}{}", fmt::join(names, " --cap-add "),
                      is_root ? "" : " --user root"),
          fmt::format("give the container securityContext: {{capabilities: {{add: [{}]}}{}}}",
                      fmt::join(names, ", "), is_root ? "" : ", runAsUser: 0")};
}

Remedy leave_sandbox() {
  return {"use a distribution's standard kernel, outside any sandbox such as gVisor",
          "docker run --runtime runc", "remove the pod's runtimeClassName, such as gvisor"};
}

int read_sysctl(const std::string& name, int otherwise) {
  const std::string text = read_file("/proc/sys/" + name).value_or("");
  std::from_chars(text.data(), text.data() + text.size(), otherwise);
  return otherwise;
}

}  // namespace sprof::cli::doctor
