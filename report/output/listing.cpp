#include "report/output/listing.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "report/naming/naming.h"
#include "report/views/excerpt.h"

namespace sprof::report {
namespace {

constexpr std::string_view kHot = "1;31";
// Of the time in all the matching code.
constexpr double kHotShare = 0.1;
constexpr size_t kLeastWidthForMoreColumns = 100;

struct Column {
  std::string heading;
  std::function<std::string(const AnnotatedLine&)> cell;
  size_t width = 0;
};

std::string format_weight(const Weights& weights, Metric metric) {
  const uint64_t weight = weights.of(metric);
  if (weight == 0) return {};
  return row_of(metric).origin == Origin::kThreadTime ? fmt::format("{:.2f}s", to_seconds(weight))
                                                      : row_of(metric).unit.format(weight);
}

class Listing {
 public:
  Listing(std::ostream& out, const Annotation& annotation, const Selection& selection,
          const TextStyle& style)
      : out_(out),
        annotation_(annotation),
        profile_(selection.profile()),
        metric_(selection.metric()),
        whole_(selection.total().of(metric_)),
        style_(style),
        width_(style.width != 0 ? style.width : std::string::npos) {}

  void write() {
    const std::set<const AnnotatedLine*> hottest = choose_hottest();
    choose_columns();
    size_t left_out = 0;
    for (const AnnotatedFile& file : annotation_.files) {
      std::set<uint32_t> shown;
      for (const auto& [number, line] : file.lines) {
        if (hottest.count(&line) == 0) continue;
        add_context(shown, file.source, profile_.function_of(line.frame), number);
      }
      if (!file.source.lines.empty()) close_small_gaps(shown);
      if (!shown.empty()) write_file(file, shown);
      for (const auto& [number, line] : file.lines) left_out += 1 - shown.count(number);
    }
    if (left_out == 0) return;
    out_ << '\n';
    write_line(count_of(left_out, "smaller line") + " not shown; --limit 0 shows all", kDim);
  }

 private:
  // A short pattern such as `main` also finds many a library's file with a sample or two.
  [[nodiscard]] bool is_slight(const AnnotatedFile& file) const {
    constexpr double kLeastShare = 0.005;
    return !profile_.function_of(file.lines.begin()->second.frame).is_users &&
           std::ranges::none_of(std::array{metric_, Metric::kWall, Metric::kGpu}, [&](Metric each) {
             return ratio(file.total.of(each), annotation_.files.front().total.of(each)) >=
                    kLeastShare;
           });
  }

  [[nodiscard]] std::set<const AnnotatedLine*> choose_hottest() const {
    std::vector<const AnnotatedLine*> lines;
    for (const AnnotatedFile& file : annotation_.files) {
      if (style_.row_limit != 0 && is_slight(file)) continue;
      for (const auto& [number, line] : file.lines) lines.push_back(&line);
    }
    std::ranges::stable_sort(lines, std::greater(), [&](const AnnotatedLine* line) {
      return std::pair(line->total.of(metric_), line->total.wall_ns + line->total.gpu_ns);
    });
    if (style_.row_limit != 0 && lines.size() > style_.row_limit) lines.resize(style_.row_limit);
    return {lines.begin(), lines.end()};
  }

  [[nodiscard]] std::string percent(const Weights& weights) const {
    const uint64_t weight = weights.of(metric_);
    return weight != 0 ? fmt::format("{:.1f}%", 100 * ratio(weight, whole_)) : "";
  }

  void choose_columns() {
    columns_ = {{"SELF", [&](const auto& line) { return format_weight(line.self, metric_); }},
                {"TOTAL", [&](const auto& line) { return format_weight(line.total, metric_); }},
                {"%", [&](const auto& line) { return percent(line.total); }}};
    for (const MetricRow& other : kMetricRows) {
      if (!other.is_offered || !other.is_time() || other.metric == metric_ ||
          annotation_.total.of(other.metric) == 0) {
        continue;
      }
      if (columns_.size() > 3 && width_ < kLeastWidthForMoreColumns) break;
      columns_.push_back(
          {std::string(other.heading), [metric = other.metric](const AnnotatedLine& line) {
             return format_weight(line.total, metric);
           }});
    }
    for (Column& column : columns_) {
      column.width = column.heading.size();
      for (const AnnotatedFile& file : annotation_.files) {
        for (const auto& [number, line] : file.lines) {
          column.width = std::max(column.width, column.cell(line).size());
        }
      }
    }
  }

  void write_line(const std::string& text, std::string_view colour) {
    std::string line = shorten_end(printable(text), width_);
    line.erase(line.find_last_not_of(' ') + 1);
    out_ << paint(line, colour, style_) << '\n';
  }

  void write_file(const AnnotatedFile& file, const std::set<uint32_t>& shown) {
    const Function& function = profile_.function_of(file.lines.begin()->second.frame);
    const std::string& name =
        function.kind == FunctionKind::kPython ? function.short_file : file.path;
    const std::string share = percent(file.total);
    const std::string sum =
        share.empty() ? "" : fmt::format(": {}, {}", format_weight(file.total, metric_), share);
    out_ << '\n';
    write_line(shorten_middle(printable(name), std::max(width_, sum.size()) - sum.size()) + sum,
               kBold);
    if (!file.doubt.empty()) write_wrapped(out_, "! This file " + file.doubt + ".", style_, 2);

    const size_t number_width = std::max<size_t>(4, std::to_string(*shown.rbegin()).size());
    std::string heading;
    for (const Column& column : columns_) {
      heading += fmt::format("{:>{}}  ", column.heading, column.width);
    }
    write_line(fmt::format("{}{:>{}}", heading, "LINE", number_width), kBold);
    const std::string margin(heading.size() + number_width, ' ');
    uint32_t expected = *shown.begin();
    for (const uint32_t number : shown) {
      if (std::exchange(expected, number + 1) != number) write_line(margin.substr(3) + "...", kDim);
      write_source_line(file, number, number_width, margin);
    }
  }

  void write_source_line(const AnnotatedFile& file, uint32_t number, size_t number_width,
                         const std::string& margin) {
    const auto found = file.lines.find(number);
    const bool is_sampled = found != file.lines.end();
    const AnnotatedLine line = is_sampled ? found->second : AnnotatedLine{};
    std::string text;
    if (number <= file.source.lines.size()) {
      text = file.source.lines[number - 1];
    } else if (is_sampled) {
      text = "in " + profile_.function_of(line.frame).name;
    }
    std::string cells;
    for (const Column& column : columns_) {
      cells += fmt::format("{:>{}}  ", column.cell(line), column.width);
    }
    const bool is_hot = ratio(line.total.of(metric_), annotation_.total.of(metric_)) >= kHotShare;
    write_line(fmt::format("{}{:>{}}  {}", cells, number, number_width, text),
               is_hot ? kHot : (is_sampled ? "" : kDim));
    if (const std::string stalls = describe_stalls(profile_, line); !stalls.empty()) {
      const size_t indent = std::min(text.find_first_not_of(' '), text.size());
      write_line(fmt::format("{}  {:{}}^ {}", margin, "", indent, stalls), "");
    }
  }

  std::ostream& out_;
  const Annotation& annotation_;
  const Profile& profile_;
  Metric metric_;
  uint64_t whole_;
  const TextStyle& style_;
  size_t width_;
  std::vector<Column> columns_;
};

}  // namespace

void write_listing(std::ostream& out, const Annotation& annotation, const Selection& selection,
                   const TextStyle& style) {
  Listing(out, annotation, selection, style).write();
}

}  // namespace sprof::report
