#include "sampler/launch/process_name.h"

#include <sys/prctl.h>

#include <algorithm>
#include <cerrno>
#include <span>

#include "base/files.h"

namespace sprof::sampler {
namespace {

// Each is ended by a NUL.
std::span<char> own_arguments() {
  return {program_invocation_name, read_file("/proc/self/cmdline").value_or("").size()};
}

}  // namespace

void take_another_name(const std::string& name) {
  ::prctl(PR_SET_NAME, name.c_str());
  const std::span<char> arguments = own_arguments();
  if (arguments.size() <= name.size()) return;
  std::ranges::fill(arguments, '\0');
  std::ranges::copy(name, arguments.begin());
}

void hide_last_arguments(size_t count) {
  const std::span<char> arguments = own_arguments();
  for (auto letter = arguments.rbegin(); letter != arguments.rend(); *letter++ = '\0') {
    if (*letter == '\0' && count-- == 0) return;
  }
}

}  // namespace sprof::sampler
