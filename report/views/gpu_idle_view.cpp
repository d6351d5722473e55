#include "report/views/gpu_idle_view.h"

#include <fmt/format.h>

#include "base/units.h"
#include "recording/markers.h"
#include "report/naming/naming.h"
#include "report/naming/source_text.h"

namespace sprof::report {

constexpr std::string_view kNoHost = "[its process had ended, or was not sampled]";

Table tabulate_idle_time(const Profile& profile, const IdleTime& idle) {
  Table table{"gpu-idle",
              "THE GPU IS IDLE WHILE THIS LINE...",
              {"function", "file", "line", "phase", "cause", "share"}};
  table.own_metric = Metric::kGpu;
  table.self_is_total = true;
  table.shows_weights = false;
  table.cell_headings = {"IDLE", "OF WALL", "PHASE"};
  SourceText sources(profile);
  for (const auto& [line, phase, cause, ns] : idle.shares) {
    const uint32_t frame = line.value_or(profile.no_python_frame);
    const Function& function = profile.function_of(frame);
    const bool is_known = cause < IdleCause::kPaused;
    const std::string_view marker =
        cause == IdleCause::kPaused ? recording::marker::kPaused : kNoHost;
    const double share = ratio(ns, idle.wall_ns);
    Row row{is_known ? frame_label(profile, frame) : std::string(marker),
            {.gpu_ns = ns},
            {.gpu_ns = ns},
            {line ? function.name : "", line ? function.file : "", profile.frames[frame].line,
             std::string(name_of(phase)), std::string(words_for(cause).id), share}};
    if (is_known)
      row.label = fmt::format("{} {}", brief_line(profile, line), words_for(cause).in_table);
    if (line) row.remark = sources.line(function.file, profile.frames[frame].line);
    row.cells = {format_duration(ns), fmt::format("{:.1f}%", 100 * share),
                 is_known ? std::string(name_of(phase)) : ""};
    row.is_users = function.is_users;
    table.total += row.self;
    table.rows.push_back(std::move(row));
  }
  return table;
}

Table gpu_idle(const Selection& selection) {
  const Profile& profile = selection.profile();
  Table table =
      tabulate_idle_time(profile, divide_idle_time(selection, StackFacts(profile), std::nullopt));
  table.heading = "FROM ITS FIRST USE ON, " + table.heading;
  return table;
}

}  // namespace sprof::report
