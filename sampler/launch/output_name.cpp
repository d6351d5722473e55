#include "sampler/launch/output_name.h"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "sampler/protocol/messages.h"

namespace sprof::sampler {
namespace {

struct Launcher {
  const char* rank;
  const char* size;
  // People set these variables by hand too, and then choose distinct names themselves.
  bool only_for_default_name;
};

// SLURM_NTASKS would not do: a batch script has it too, and runs only once.
constexpr Launcher kLaunchers[] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", false},
                                   {"PMI_RANK", "PMI_SIZE", false},
                                   {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", false},
                                   {"RANK", "WORLD_SIZE", true}};

std::string as_name_part(std::string text) {
  std::ranges::replace(text, '/', '_');
  return text;
}

std::string rank_of(const RecorderPlace& place) {
  for (const char* name : agent::kRankVariables) {
    if (const std::string rank = place.variable(name); !rank.empty()) return as_name_part(rank);
  }
  throw Error(
      "-o asks for a rank, but no launcher has given sprof one. Use %h or %p, or start sprof "
      "itself with srun or mpirun.");
}

std::string rank_among_several(const RecorderPlace& place, bool is_default) {
  for (const Launcher& launcher : kLaunchers) {
    const std::string rank = place.variable(launcher.rank);
    if (!rank.empty() && leading_number(place.variable(launcher.size)) > 1 &&
        (is_default || !launcher.only_for_default_name)) {
      return as_name_part(rank);
    }
  }
  return {};
}

bool is_device_or_pipe(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
}

}  // namespace

RecorderPlace RecorderPlace::of_this_process() {
  utsname system{};
  ::uname(&system);
  return {as_name_part(system.nodename), ::getpid(), [](const char* name) {
            const char* value = std::getenv(name);
            return std::string(value != nullptr ? value : "");
          }};
}

OutputName name_output(std::string_view pattern, bool is_default, const RecorderPlace& place) {
  std::string path;
  bool has_placeholder = false;
  std::string_view rest = pattern;
  const auto takes = [&](std::string_view brief, std::string_view full) {
    const std::string_view spelling = rest.starts_with(brief) ? brief : full;
    if (!rest.starts_with(spelling)) return false;
    rest.remove_prefix(spelling.size());
    has_placeholder = true;
    return true;
  };
  while (!rest.empty()) {
    if (takes("%h", "{host}")) {
      path += place.host;
    } else if (takes("%p", "{pid}")) {
      path += std::to_string(place.pid);
    } else if (takes("%r", "{rank}")) {
      path += rank_of(place);
    } else if (rest.starts_with('%') && !rest.starts_with("%%")) {
      throw Error(
          "-o {} has an unknown placeholder. Use %h for the host, %p for the pid, %r for the "
          "rank, or %% for a percent sign.",
          pattern);
    } else {
      path += rest.front();
      rest.remove_prefix(rest.starts_with('%') ? 2 : 1);
    }
  }
  const std::string rank = has_placeholder ? "" : rank_among_several(place, is_default);
  if (rank.empty() || is_device_or_pipe(path)) return {path};
  return {with_tag(path, "rank" + rank), true};
}

std::string with_tag(std::string_view path, std::string_view tag) {
  const size_t name_start = path.size() - base_name(path).size();
  const size_t dot = path.rfind('.');
  const size_t end = dot != std::string_view::npos && dot > name_start ? dot : path.size();
  return fmt::format("{}.{}{}", path.substr(0, end), tag, path.substr(end));
}

}  // namespace sprof::sampler
