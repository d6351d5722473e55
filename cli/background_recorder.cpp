#include "cli/background_recorder.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>
#include <filesystem>

#include "base/bytes.h"
#include "base/error.h"
#include "base/files.h"
#include "sampler/recorder/attach.h"

namespace sprof::cli {
namespace {

constexpr uint64_t kMaxSize = 8 * kMiB;
constexpr std::string_view kReady = "ready";

// The child removes the file, as we may be killed. It stays until we are gone, to be read.
[[noreturn]] void run_recorder(int parent, int pid, const std::string& path, UniqueFd status) {
  ::setpgid(0, 0);  // The terminal's Ctrl-C and Ctrl-Z are not for it.
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  sampler::RecordOptions options;
  options.output = path;
  options.max_size = kMaxSize;
  options.on_complete = [](const sampler::RecordResult& /*result*/) {};
  options.notify = [&](const std::string& /*notice*/) {
    if (status) std::ignore = write_all(std::exchange(status, {}).get(), kReady);
  };
  try {
    sampler::record_attached(pid, options);
  } catch (const std::exception& error) {
    if (status) std::ignore = write_all(std::exchange(status, {}).get(), error.what());
  }
  while (::getppid() == parent) ::usleep(100'000);
  std::error_code ignored;
  std::filesystem::remove_all(directory_name(path), ignored);
  ::_exit(0);
}

}  // namespace

std::string record_in_background(int pid) {
  std::string directory = std::filesystem::temp_directory_path() / "sprof-top-XXXXXX";
  int ends[2];
  if (::mkdtemp(directory.data()) == nullptr || ::pipe2(ends, O_CLOEXEC) != 0) {
    throw Error("cannot make {}: {}. Set TMPDIR to a writable place.", directory,
                errno_text(errno));
  }
  std::string path = directory + "/sprof.data";
  const UniqueFd reader(ends[0]);
  UniqueFd writer(ends[1]);
  const int parent = ::getpid();
  const int child = ::fork();
  if (child == 0) run_recorder(parent, pid, path, std::move(writer));
  if (child < 0) throw Error("cannot start a process: {}", errno_text(errno));
  writer = {};
  std::string status(kPageSize, '\0');
  status.resize(static_cast<size_t>(
      std::max<ssize_t>(::read(reader.get(), status.data(), status.size()), 0)));
  if (status != kReady) throw Error("{}", status.empty() ? "the recorder has died" : status);
  return path;
}

}  // namespace sprof::cli
