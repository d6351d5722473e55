#include "report/analysis/step_times.h"

#include <array>
#include <cmath>
#include <numeric>

#include "base/clock.h"

namespace sprof::report {
namespace {

constexpr size_t kMostBatches = 8;
// Two would give an interval that is thirteen standard errors wide on each side.
constexpr size_t kFewestBatches = 3;
// Student's t for 95%, from one degree of freedom on.
constexpr std::array<double, 2 * (kMostBatches - 1)> kStudentsT = {
    12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18, 2.16, 2.14};

double students_t(double degrees) {
  return kStudentsT[std::clamp<size_t>(std::lround(degrees), 1, kStudentsT.size()) - 1];
}

std::vector<uint64_t> batch_starts(uint64_t first, uint64_t end, size_t batches) {
  std::vector<uint64_t> starts;
  for (size_t batch = 1; batch < batches; ++batch)
    starts.push_back(first + static_cast<uint64_t>(__uint128_t{end - first} * batch / batches));
  return starts;
}

double variance_of_mean(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return squares / (count - 1) / count;
}

double paired_margin(const StepTimes& before, const StepTimes& after,
                     const std::vector<uint64_t>& starts) {
  const std::vector<double> first = before.batch_means_s(starts);
  const std::vector<double> second = after.batch_means_s(starts);
  const double before_s = before.mean_s();
  const double after_s = after.mean_s();
  // A change may stretch every step by a share, or add the same time to each.
  std::vector<double> stretched;
  std::vector<double> added;
  for (size_t batch = 0; batch < first.size(); ++batch) {
    stretched.push_back(second[batch] / after_s - first[batch] / before_s);
    added.push_back((second[batch] - first[batch]) / std::sqrt(before_s * after_s));
  }
  return students_t(static_cast<double>(starts.size())) *
         std::sqrt(std::min(variance_of_mean(stretched), variance_of_mean(added)));
}

// By Welch's formula.
double unpaired_margin(const StepTimes& before, const StepTimes& after) {
  double variance = 0;
  double squares = 0;
  for (const StepTimes* times : {&before, &after}) {
    const size_t batches = std::min(kMostBatches, times->timings());
    const double own = variance_of_mean(times->batch_means_s(
                           batch_starts(times->first(), times->end(), batches))) /
                       std::pow(times->mean_s(), 2);
    variance += own;
    squares += own * own / static_cast<double>(batches - 1);
  }
  return squares > 0 ? students_t(variance * variance / squares) * std::sqrt(variance) : 0;
}

}  // namespace

StepTimes::StepTimes(const StepSeries& series, TimeSpan span) {
  bool are_whole = false;
  for (size_t index = series.run_at(span.from_ns);
       span.length_ns() != 0 && index < series.runs.size() && series.start_of(index) < span.to_ns;
       ++index) {
    const StepRun& run = series.runs[index];
    const uint32_t skipped = series.ended_before(index, span.from_ns);
    const uint32_t count = series.ended_before(index, span.to_ns) - skipped;
    if (count == 0) continue;
    if (run.is_whole && !std::exchange(are_whole, true)) stretches_.clear();
    if (run.is_whole == are_whole) stretches_.push_back({run.first + skipped, count, run.wall_ns});
  }
  for (const Stretch& stretch : stretches_) count_ += stretch.count;
}

double StepTimes::mean_s() const {
  uint64_t ns = 0;
  for (const Stretch& stretch : stretches_) ns += stretch.count * stretch.wall_ns;
  return count_ != 0 ? to_seconds(ns) / static_cast<double>(count_) : 0;
}

std::vector<double> StepTimes::batch_means_s(const std::vector<uint64_t>& starts) const {
  std::vector<double> means;
  for (size_t batch = 0; batch <= starts.size(); ++batch) {
    const uint64_t from = batch != 0 ? starts[batch - 1] : 0;
    const uint64_t to = batch < starts.size() ? starts[batch] : ~0ULL;
    uint64_t count = 0;
    uint64_t ns = 0;
    for (const Stretch& stretch : stretches_) {
      const uint64_t end = std::min(to, stretch.first + stretch.count);
      const uint64_t inside = end - std::min(end, std::max(from, stretch.first));
      count += inside;
      ns += inside * stretch.wall_ns;
    }
    means.push_back(count != 0 ? to_seconds(ns) / static_cast<double>(count) : mean_s());
  }
  return means;
}

std::optional<double> relative_margin(const StepTimes& before, const StepTimes& after) {
  const size_t batches = std::min({kMostBatches, before.timings(), after.timings()});
  if (batches < kFewestBatches || before.mean_s() == 0 || after.mean_s() == 0) return std::nullopt;
  const uint64_t end = std::min(before.end(), after.end());
  const uint64_t first = std::min(end, std::max(before.first(), after.first()));
  const uint64_t longest = std::max(before.end() - before.first(), after.end() - after.first());
  if (end - first < longest - longest / 10) return unpaired_margin(before, after);
  return paired_margin(before, after, batch_starts(first, end, batches));
}

}  // namespace sprof::report
