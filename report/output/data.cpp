#include "report/output/data.h"

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "report/analysis/quality.h"
#include "report/naming/naming.h"
#include "report/output/json_text.h"

namespace sprof::report {
namespace {

double seconds_of(const Weights& weights, Metric metric) {
  return to_seconds(weights.time_of(metric));
}

// Filling one object again and again spares building its keys for each of millions of rows.
const Json& fill_fields(Json& fields, const Row& row, const Table& table,
                        const Selection& selection, const Per& per) {
  const Metric metric = table.own_metric.value_or(selection.metric());
  const auto percent = [&](const Weights& weights) {
    const auto whole =
        static_cast<double>((table.own_metric ? table.total : selection.total()).of(metric));
    return whole != 0 ? std::round(1e6 * static_cast<double>(weights.of(metric)) / whole) / 1e4 : 0;
  };
  fields["name"] = row.name;
  fields["self_s"] = seconds_of(row.self, metric);
  fields["total_s"] = seconds_of(row.total, metric);
  if (!row_of(metric).is_time()) {
    fields["self"] = row.self.of(metric);
    fields["total"] = row.total.of(metric);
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
  if (per.count != 0) {
    fields["self_ms_per"] = per.ns_of(row.self, metric) / kNsPerMs;
    fields["total_ms_per"] = per.ns_of(row.total, metric) / kNsPerMs;
  }
  for (size_t i = 0; i < table.keys.size(); ++i) {
    Json& field = fields[table.keys[i]];
    field = nullptr;
    if (i < row.values.size()) assign(field, row.values[i]);
  }
  return fields;
}

// One row a line.
void write_rows(std::ostream& out, const Table& table, const Selection& selection) {
  const Per per = selection.per();
  Json fields;
  out << '[';
  const char* separator = "\n";
  table.for_each_row([&](const Row& row) {
    if (out)
      out << std::exchange(separator, ",\n")
          << json_text(fill_fields(fields, row, table, selection, per));
  });
  out << "\n]";
}

}  // namespace

void assign(Json& field, const Row::Value& value) {
  std::visit(
      [&]<typename Held>(const Held& held) {
        if constexpr (std::is_same_v<Held, std::monostate>) {
          field = nullptr;
        } else {
          field = held;
        }
      },
      value);
}

void write_json(std::ostream& out, std::span<const Table> tables, const Selection& selection,
                const Json* further) {
  const Table& table = tables.front();
  const MetricRow& measured = row_of(selection.metric());
  Json head = {{"metric", metric_name(selection.metric(), selection.profile())},
               {"view", table.view},
               {"total_s", seconds_of(table.total, selection.metric())},
               {"wall_threads", selection.thread_count()}};
  if (!measured.is_time()) {
    head["total"] = table.total.of(measured.metric);
    head["unit"] = measured.is_named_by_recording() ? selection.profile().session().event
                                                    : std::string(measured.unit.name);
  }
  const Per per = selection.per();
  if (per.count != 0) head["per"] = {{"count", per.count}, {"unit", per.unit}};
  if (const auto& span = selection.profile().steps_span; span && per.in_span != 0) {
    head["per_span"] = {{"from_s", to_seconds(span->from_ns)},
                        {"to_s", to_seconds(span->to_ns)},
                        {"count", per.in_span}};
  }
  if (further != nullptr) head.update(*further);
  head["warnings"] = list_warnings(selection);
  std::string text = json_text(head);
  text.pop_back();
  out << text;
  for (const Table& each : tables) {
    out << ',' << json_text(&each == &table ? "rows" : each.view) << ':';
    write_rows(out, each, selection);
  }
  out << "}\n";
}

void write_csv(std::ostream& out, const Table& table, const Selection& selection) {
  const Per per = selection.per();
  Json fields;
  write_csv_names(out, fill_fields(fields, {}, table, selection, per));
  table.for_each_row([&](const Row& row) {
    if (out) write_csv_values(out, fill_fields(fields, row, table, selection, per));
  });
}

}  // namespace sprof::report
