#include "cli/doctor/child.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "base/clock.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace sprof::cli::doctor {
namespace {

// Starting a driver with eight GPUs, or a Python on a network disk, can take half of this.
constexpr uint64_t kPatienceNs = 60 * kNsPerSecond;

class Capture {
 public:
  Capture() : file_(::memfd_create("sprof-doctor", MFD_CLOEXEC)) {
    if (!file_) throw Error("cannot make a file in memory: {}", errno_text(errno));
  }
  [[nodiscard]] int fd() const { return file_.get(); }
  [[nodiscard]] std::string text() const {
    return std::string(trim(read_file(fmt::format("/proc/self/fd/{}", fd())).value_or("")));
  }

 private:
  UniqueFd file_;
};

[[noreturn]] void run_trial(const std::function<std::string()>& trial, int out, int errors) {
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  ::dup2(out, STDOUT_FILENO);
  ::dup2(errors, STDERR_FILENO);
  try {
    ::_exit(write_all(out, trial()) == 0 ? 0 : 1);
  } catch (const std::exception& error) {
    std::ignore = write_all(errors, std::string("\n") + error.what());
    ::_exit(1);
  }
}

// Nothing if it had to be killed.
std::optional<int> wait_patiently(int child) {
  constexpr timespec kNap = to_timespec(2 * kNsPerMs);
  int status = 0;
  for (const uint64_t start_ns = monotonic_ns(); ::waitpid(child, &status, WNOHANG) == 0;) {
    if (monotonic_ns() - start_ns > kPatienceNs) {
      ::kill(child, SIGKILL);  // It is not waited for, as a driver may hold it for good.
      return std::nullopt;
    }
    ::nanosleep(&kNap, nullptr);
  }
  return status;
}

}  // namespace

Outcome try_in_child(const std::function<std::string()>& trial) {
  const Capture out;
  const Capture errors;
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, there would be no status.
  const int child = ::fork();
  if (child == 0) run_trial(trial, out.fd(), errors.fd());
  if (child < 0) throw Error("cannot start a process: {}", errno_text(errno));
  const std::optional<int> status = wait_patiently(child);
  if (!status) return {false, fmt::format("no answer in {} s", kPatienceNs / kNsPerSecond)};
  if (WIFSIGNALED(*status)) {
    return {false, fmt::format("it crashed ({})", ::strsignal(WTERMSIG(*status))), true};
  }
  if (*status == 0) return {true, out.text()};
  std::string message = errors.text();
  message.erase(0, message.rfind('\n') + 1);
  if (message.starts_with("sprof: ")) message.erase(0, std::strlen("sprof: "));
  if (message.empty()) message = fmt::format("it exited with {}", WEXITSTATUS(*status));
  return {false, message};
}

Outcome run_sprof(std::vector<std::string> arguments, std::vector<std::string> variables) {
  return try_in_child([&]() -> std::string {
    std::string program = read_link("/proc/self/exe");
    std::vector<char*> pointers = {program.data()};
    for (std::string& argument : arguments) pointers.push_back(argument.data());
    pointers.push_back(nullptr);
    for (std::string& variable : variables) ::putenv(variable.data());
    ::execv(program.c_str(), pointers.data());
    throw Error("cannot run {}: {}", program, errno_text(errno));
  });
}

ScratchFolder::ScratchFolder() {
  const std::string_view parent = environment_variable("TMPDIR", "/tmp");
  path_ = fmt::format("{}/sprof-doctor-XXXXXX", parent);
  if (::mkdtemp(path_.data()) == nullptr) {
    throw Error("cannot make a folder in {}: {}. Set TMPDIR to a writable place.", parent,
                errno_text(errno));
  }
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace sprof::cli::doctor
