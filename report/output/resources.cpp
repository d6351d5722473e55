#include "report/output/resources.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/clock.h"
#include "base/safe_text.h"
#include "base/units.h"
#include "report/naming/naming.h"
#include "report/output/json_text.h"

namespace sprof::report {
namespace {

using recording::Resources;

std::set<uint32_t> selected_processes(const Selection& selection) {
  const Profile& profile = selection.profile();
  std::set<uint32_t> processes;
  selection.for_each([&](std::span<const uint32_t> /*stack*/, const Entry& entry) {
    const uint32_t process = profile.threads[entry.thread].process;
    if (!profile.resources[process].points().empty()) processes.insert(process);
  });
  return processes;
}

Json fields_of(uint32_t pid, const Resources& point) {
  return {{"pid", pid},
          {"time_s", to_seconds(point.time_ns)},
          {"rss_bytes", point.resident_bytes},
          {"cpu_s", to_seconds(point.cpu_ns)},
          {"read_bytes", point.read_bytes},
          {"written_bytes", point.written_bytes},
          {"disk_read_bytes", point.disk_read_bytes},
          {"disk_written_bytes", point.disk_written_bytes},
          {"throttled_s", to_seconds(point.throttled_ns)}};
}

std::string text_row(const Resources& before, const Resources& after) {
  const auto per_second = [&](uint64_t Resources::*total) {
    const uint64_t growth = after.*total - std::min(after.*total, before.*total);
    return static_cast<double>(growth) /
           to_seconds(std::max<uint64_t>(after.time_ns - before.time_ns, 1));
  };
  const auto rate = [&](uint64_t Resources::*total) {
    return format_size(static_cast<uint64_t>(per_second(total)));
  };
  return fmt::format("{:>8.1f}s {:>10} {:>5.0f}% {:>10} {:>10} {:>9.0f}%",
                     to_seconds(after.time_ns), format_size(after.resident_bytes),
                     per_second(&Resources::cpu_ns) / 1e7, rate(&Resources::read_bytes),
                     rate(&Resources::written_bytes), per_second(&Resources::throttled_ns) / 1e7);
}

}  // namespace

void write_resources_text(std::ostream& out, const Selection& selection, const TextStyle& style) {
  const Profile& profile = selection.profile();
  for (const uint32_t index : selected_processes(selection)) {
    const recording::Process& process = profile.processes[index];
    const std::vector<Resources>& points = profile.resources[index].points();
    const std::string title =
        printable(fmt::format("{}, peak RSS {}: {}", process.pid,
                              format_size(profile.resources[index].peak_resident_bytes()),
                              command_line(process.command)));
    out << '\n' << (style.width != 0 ? shorten_end(title, style.width) : title) << '\n';
    if (points.size() < 2) continue;
    out << fmt::format("{:>9} {:>10} {:>6} {:>10} {:>10} {:>10}\n", "UNTIL", "RSS", "CPU", "READ/s",
                       "WRITTEN/s", "THROTTLED");
    const size_t spans = points.size() - 1;
    const size_t rows = style.row_limit != 0 ? std::min(spans, style.row_limit) : spans;
    for (size_t row = 0; row < rows; ++row) {
      out << text_row(points[row * spans / rows], points[(row + 1) * spans / rows]) << '\n';
    }
  }
}

void write_resources_json(std::ostream& out, const Selection& selection) {
  const Profile& profile = selection.profile();
  out << R"({"view":"resources","rows":[)";
  const char* separator = "\n";
  for (const uint32_t index : selected_processes(selection)) {
    for (const Resources& point : profile.resources[index].points()) {
      out << std::exchange(separator, ",\n")
          << fields_of(profile.processes[index].pid, point).dump();
    }
  }
  out << "\n]}\n";
}

void write_resources_csv(std::ostream& out, const Selection& selection) {
  const Profile& profile = selection.profile();
  write_csv_names(out, fields_of(0, {}));
  for (const uint32_t index : selected_processes(selection)) {
    for (const Resources& point : profile.resources[index].points()) {
      write_csv_values(out, fields_of(profile.processes[index].pid, point));
    }
  }
}

}  // namespace sprof::report
