#include "report/output/html/sources.h"

#include <algorithm>

#include "base/safe_text.h"
#include "base/units.h"
#include "report/naming/naming.h"
#include "report/views/annotation.h"
#include "report/views/excerpt.h"

namespace sprof::report::html {
namespace {

constexpr double kLeastLibraryShare = 0.005;
constexpr size_t kMostBytes = 1'500'000;
constexpr size_t kLongestLine = 300;

double largest_share(const Weights& part, const Weights& whole) {
  double share = 0;
  for (const MetricRow& row : kMetricRows) {
    if (row.is_offered) share = std::max(share, ratio(part.*row.amount, whole.*row.amount));
  }
  return share;
}

// Pairs of a line's number and its text.
Json excerpt_of(const AnnotatedFile& file, const Profile& profile) {
  std::set<uint32_t> shown;
  for (const auto& [number, line] : file.lines) {
    add_context(shown, file.source, profile.function_of(line.frame), number);
  }
  close_small_gaps(shown);
  Json lines = Json::array();
  for (const uint32_t number : shown) {
    const std::vector<std::string>& texts = file.source.lines;
    const std::string text = number <= texts.size() ? printable(texts[number - 1]) : "";
    lines.push_back({number, shorten_end(text, kLongestLine)});
  }
  return lines;
}

}  // namespace

std::map<std::string, size_t> describe_sources(Json& page, const Selection& selection) {
  const Profile& profile = selection.profile();
  Annotation annotation = annotate(selection, std::vector<bool>(profile.frames.size(), true));
  const auto function_in = [&](const AnnotatedFile& file) -> const Function& {
    return profile.function_of(file.lines.begin()->second.frame);
  };
  const auto interest = [&](const AnnotatedFile& file) {
    return largest_share(file.total, selection.total()) + (function_in(file).is_users ? 1 : 0);
  };
  std::ranges::stable_sort(annotation.files, std::greater(), interest);

  std::map<std::string, size_t> numbers;
  size_t bytes = 0;
  for (AnnotatedFile& file : annotation.files) {
    if (interest(file) < kLeastLibraryShare) break;
    read_text(file, profile);
    if (file.source.lines.empty()) continue;
    Json lines = excerpt_of(file, profile);
    if ((bytes += lines.dump().size()) > kMostBytes) {
      page["merged"].emplace_back("The source of files with less time is left out.");
      break;
    }
    Json stalls = Json::object();
    for (const auto& [number, line] : file.lines) {
      if (line.gpu_ns_by_stall.empty()) continue;
      stalls[std::to_string(number)] = printable(describe_stalls(profile, line));
    }
    numbers.emplace(file.path, numbers.size());
    page["sources"].push_back({{"name", printable(brief_file(function_in(file)))},
                               {"doubt", printable(file.doubt)},
                               {"stalls", std::move(stalls)},
                               {"lines", std::move(lines)}});
  }
  return numbers;
}

}  // namespace sprof::report::html
