#include "report/output/diff.h"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/safe_text.h"
#include "report/output/json_text.h"

namespace sprof::report {
namespace {

std::string format_amount(const Diff& diff, double amount, bool signed_) {
  const char* sign = signed_ && amount > 0 ? "+" : "";
  if (!diff.is_time) return fmt::format("{}{:.{}f}", sign, amount, diff.per.empty() ? 0 : 1);
  if (std::max(diff.total.before, diff.total.after) >= 1)
    return fmt::format("{}{:.2f}s", sign, amount);
  const bool is_tiny = std::max(diff.total.before, diff.total.after) < 0.005;
  return fmt::format("{}{:.{}f}{}", sign, amount * (is_tiny ? 1e6 : 1e3), is_tiny ? 1 : 2,
                     is_tiny ? "us" : "ms");
}

void add_fields(Json& fields, const Diff& diff, const std::string& prefix, const Change& change) {
  const char* unit = diff.is_time ? "_s" : "";
  fields[prefix + "before" + unit] = change.before;
  fields[prefix + "after" + unit] = change.after;
  fields[prefix + "change" + unit] = change.difference();
  fields[prefix + "noise" + unit] = change.noise;
  fields[prefix + "significant"] = change.is_significant();
}

Json row_fields(const Diff& diff, const DiffRow& row) {
  Json fields = {{"name", row.name}, {"inside", row.inside}};
  add_fields(fields, diff, "", row.self);
  add_fields(fields, diff, "total_", row.total);
  return fields;
}

}  // namespace

void write_diff_text(std::ostream& out, const Diff& diff, const TextStyle& style) {
  const Change& total = diff.total;
  write_wrapped(
      out,
      fmt::format("{}{}: {} before, {} after ({:+.1f}%, {} sampling noise)", diff.metric,
                  diff.per.empty() ? "" : " per " + diff.per,
                  format_amount(diff, total.before, false), format_amount(diff, total.after, false),
                  total.before != 0 ? 100 * total.difference() / total.before : 0,
                  total.is_significant() ? "beyond" : "within"),
      style);
  write_wrapped(out,
                "A * marks a change beyond sampling noise. Runs also differ for reasons that no "
                "sample shows.",
                style);

  const auto line = [&](const std::array<std::string, 4>& cells, std::string_view name) {
    const std::string start =
        fmt::format("{:>9} {:>9} {:>11} {:>12}  ", cells[0], cells[1], cells[2], cells[3]);
    const size_t room = style.width > start.size() + 10 ? style.width - start.size() : 10;
    return start + (style.width != 0 ? shorten_end(printable(name), room) : printable(name));
  };
  const auto marked = [&](const Change& change) {
    return format_amount(diff, change.difference(), true) + (change.is_significant() ? " *" : "  ");
  };
  out << '\n'
      << paint_heading(line({"BEFORE", "AFTER", "CHANGE  ", "IN TOTAL  "}, diff.heading), style)
      << '\n';
  const size_t count =
      style.row_limit != 0 ? std::min(style.row_limit, diff.rows.size()) : diff.rows.size();
  for (size_t i = 0; i < count && out; ++i) {
    const DiffRow row = diff.rows[i];
    out << line({format_amount(diff, row.self.before, false),
                 format_amount(diff, row.self.after, false), marked(row.self), marked(row.total)},
                row.inside.empty() ? row.label : row.label + " < " + row.inside)
        << '\n';
  }
  if (count < diff.rows.size())
    out << diff.rows.size() - count << " smaller changes not shown; --limit 0 shows all\n";
}

void write_diff_json(std::ostream& out, const Diff& diff) {
  Json fields = {{"metric", diff.metric},
                 {"view", diff.view},
                 {"per", diff.per.empty() ? Json() : Json(diff.per)}};
  add_fields(fields, diff, "", diff.total);
  std::string head = json_text(fields);
  head.pop_back();
  out << head << R"(,"rows":[)";
  const char* separator = "\n";
  for (size_t i = 0; i < diff.rows.size() && out; ++i)
    out << std::exchange(separator, ",\n") << json_text(row_fields(diff, diff.rows[i]));
  out << "\n]}\n";
}

void write_diff_csv(std::ostream& out, const Diff& diff) {
  write_csv_names(out, row_fields(diff, {}));
  for (size_t i = 0; i < diff.rows.size() && out; ++i)
    write_csv_values(out, row_fields(diff, diff.rows[i]));
}

void write_diff_folded(std::ostream& out, const DiffSide& before, const DiffSide& after,
                       FoldedUnit unit) {
  const auto weight_per_count = static_cast<double>(folded_weight_per_count(after.selection, unit));
  FoldedLines first(before.selection, weight_per_count / (before.scale / after.scale));
  FoldedLines second(after.selection, weight_per_count);
  while (out && !(first.at_end() && second.at_end())) {
    const bool in_first = !first.at_end() && (second.at_end() || first.stack() <= second.stack());
    const bool in_second = !second.at_end() && (first.at_end() || second.stack() <= first.stack());
    out << (in_first ? first : second).stack() << (in_first ? first.count() : 0) << ' '
        << (in_second ? second.count() : 0) << '\n';
    if (in_first) first.advance();
    if (in_second) second.advance();
  }
}

}  // namespace sprof::report
