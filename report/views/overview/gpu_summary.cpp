#include "report/views/overview/gpu_summary.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/units.h"
#include "report/views/gpu_idle_view.h"
#include "report/views/gpu_views.h"

namespace sprof::report {
namespace {

constexpr double kLeastShare = 0.005;

std::string shell_word(std::string word) {
  if (RE2::FullMatch(word, R"([\w@%+=:,./-]+)")) return word;
  RE2::GlobalReplace(&word, "'", R"('\\'')");
  return "'" + word + "'";
}

// RE2's own escapes every colon, and this is for people to read.
std::string escape_pattern(std::string text) {
  RE2::GlobalReplace(&text, R"([\\^$.|?*+()\[\]{}])", R"(\\\0)");
  return text;
}

std::string describe_times(const Profile& profile, const IdleTime& idle) {
  const GpuSlice times = profile.gpu.times(kSteadySlice);
  const auto percent = [&](uint64_t ns) { return 100 * ratio(ns, times.wall_ns); };
  const size_t count = profile.gpu.used_devices(kSteadySlice).size();
  const std::string causes = summarize_idle_time(profile, idle);
  if (ratio(times.wall_ns - times.unseen_ns, times.wall_ns) < kLeastShare)
    return "There is no GPU data for it.";
  std::string text = fmt::format(
      "{} busy for {:.0f}% of it (--by-kernel), and idle for {:.0f}%{}{}.",
      count == 1 ? "The GPU was" : fmt::format("The {} GPUs were", count), percent(times.busy_ns),
      percent(times.idle_ns()), causes.empty() ? "" : ": ", causes);
  if (ratio(times.unseen_ns, times.wall_ns) >= kLeastShare)
    text += fmt::format(" The other {:.0f}% has no GPU data.", percent(times.unseen_ns));
  if (ratio(times.exposed_ns, times.wall_ns) >= kLeastShare)
    text += fmt::format(" For {:.0f}%, NCCL ran with no compute to hide it.",
                        percent(times.exposed_ns));
  return text;
}

void point_inside_kernel(const Evidence& evidence, GpuSummary& summary) {
  // Of the devices' wall time: a faster kernel does not help a job that keeps them waiting.
  constexpr double kDominatingShare = 0.3;
  const Profile& profile = evidence.profile();
  const Table kernels = by_kernel(evidence.steady_selection());
  if (kernels.rows.empty()) return;
  const Row& top = kernels.rows.front();
  const auto function = std::ranges::find_if(profile.functions, [&](const Function& each) {
    return each.kind == FunctionKind::kGpuKernel && each.name == top.name;
  });
  const GpuSlice times = profile.gpu.times(kSteadySlice);
  if (function == profile.functions.end() || recording::is_communication_kernel(top.name) ||
      ratio(top.self.gpu_ns, times.wall_ns - times.unseen_ns) < kDominatingShare) {
    return;
  }
  summary.hot_kernel = fmt::format(
      "One kernel has {:.0f}% of the GPU's time: {}. To see why it stalls, and on which lines if "
      "it is Triton's or was built with -lineinfo:",
      100 * ratio(top.self.gpu_ns, times.busy_ns), top.name);
  std::string file = profile.recordings.front().input.name;
  if (std::ranges::none_of(profile.gpu.kernels,
                           [](const auto& each) { return each.second.pc_samples != 0; })) {
    file = "pc.data";
    std::string& command = summary.commands.emplace_back("sprof record --gpu pc -o pc.data --");
    for (const std::string& word : profile.session().command) command += ' ' + shell_word(word);
  }
  summary.commands.push_back(fmt::format("sprof report {} --by-kernel", shell_word(file)));
  summary.commands.push_back(fmt::format("sprof report {} --source {}", shell_word(file),
                                         shell_word('^' + escape_pattern(top.name) + '$')));
}

}  // namespace

GpuSummary summarize_gpus(const Evidence& evidence) {
  const Profile& profile = evidence.profile();
  const IdleTime idle = divide_idle_time(evidence.selection, evidence.facts, kSteadySlice);
  GpuSummary summary;
  summary.idle = tabulate_idle_time(profile, idle);
  if (std::ranges::none_of(profile.gpu.devices,
                           [](const GpuDevice& each) { return each.kernels.calls != 0; }))
    return summary;
  summary.text = describe_times(profile, idle);
  point_inside_kernel(evidence, summary);
  return summary;
}

}  // namespace sprof::report
