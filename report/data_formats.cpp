#include "report/data_formats.h"

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "report/naming.h"
#include "report/quality.h"
#include "report/safe_text.h"

namespace sprof::report {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

double seconds_of(const Weights& weights, Metric metric) {
  return to_seconds(weights.of(metric == Metric::kEvent ? Metric::kCpu : metric));
}

Json row_fields(const Row& row, const Table& table, const Selection& selection) {
  const Metric metric = table.own_metric.value_or(selection.metric());
  const auto percent = [&](const Weights& weights) {
    const auto whole =
        static_cast<double>((table.own_metric ? table.total : selection.total()).of(metric));
    return whole != 0 ? std::round(1e6 * static_cast<double>(weights.of(metric)) / whole) / 1e4 : 0;
  };
  Json fields = {{"name", row.name},
                 {"self_s", seconds_of(row.self, metric)},
                 {"total_s", seconds_of(row.total, metric)}};
  if (metric == Metric::kEvent) {
    fields["self"] = row.self.events;
    fields["total"] = row.total.events;
  }
  fields["self_percent"] = percent(row.self);
  fields["total_percent"] = percent(row.total);
  fields["self_system_s"] = to_seconds(row.self.system_ns);
  fields["self_cpu_s"] = to_seconds(row.self.cpu_ns);
  fields["total_cpu_s"] = to_seconds(row.total.cpu_ns);
  fields["self_wall_s"] = to_seconds(row.self.wall_ns);
  fields["total_wall_s"] = to_seconds(row.total.wall_ns);
  fields["self_gpu_s"] = to_seconds(row.self.gpu_ns);
  fields["total_gpu_s"] = to_seconds(row.total.gpu_ns);
  fields["total_runnable_s"] = to_seconds(row.total.runnable_ns);
  fields["total_blocked_s"] = to_seconds(row.total.blocked_ns);
  for (size_t i = 0; i < table.keys.size(); ++i) {
    Json& field = fields[table.keys[i]];
    if (i < row.values.size()) std::visit([&](const auto& value) { field = value; }, row.values[i]);
  }
  return fields;
}

// One row a line, and never the whole table in memory twice.
void write_rows(std::ostream& out, const Table& table, const Selection& selection) {
  out << '[';
  for (const Row& row : table.rows) {
    out << (&row == table.rows.data() ? "\n" : ",\n") << dump(row_fields(row, table, selection));
  }
  out << "\n]";
}

std::string csv_cell(const Json& value) {
  if (!value.is_string()) return dump(value);
  std::string text = printable(value.get<std::string>());
  // A spreadsheet would run these as formulas.
  if (const size_t first = text.find_first_not_of(' ');
      first != std::string::npos && text.find_first_of("=+-@") == first) {
    text.insert(0, "'");
  }
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace

void write_json(std::ostream& out, std::span<const Table> tables, const Selection& selection) {
  const Table& table = tables.front();
  const bool counts = selection.metric() == Metric::kEvent;
  const std::string& event = selection.profile().session().event;
  Json head = {{"metric", metric_name(selection.metric(), selection.profile())},
               {"view", table.view},
               {"total_s", seconds_of(table.total, selection.metric())},
               {"wall_threads", selection.thread_count()}};
  if (counts) {
    head["total"] = table.total.events;
    head["unit"] = event;
  }
  head["warnings"] = list_warnings(selection);
  std::string text = dump(head);
  text.pop_back();
  out << text;
  for (const Table& each : tables) {
    out << ',' << dump(&each == &table ? "rows" : each.view) << ':';
    write_rows(out, each, selection);
  }
  out << "}\n";
}

void write_csv(std::ostream& out, const Table& table, const Selection& selection) {
  const auto write_line = [&](const Json& fields, bool names) {
    const char* separator = "";
    for (const auto& field : fields.items()) {
      out << std::exchange(separator, ",") << (names ? field.key() : csv_cell(field.value()));
    }
    out << '\n';
  };
  write_line(row_fields({}, table, selection), true);
  for (const Row& row : table.rows) write_line(row_fields(row, table, selection), false);
}

}  // namespace sprof::report
