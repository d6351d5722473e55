// The mean wall time of a run's steps, and how far the difference between two runs can be trusted.
#pragma once

#include "report/model/steps.h"

namespace sprof::report {

class StepTimes {
 public:
  // Of the steps that end in `span`. Those whose start or end was not seen count only if there are
  // no others.
  StepTimes(const StepSeries& series, TimeSpan span);

  [[nodiscard]] uint64_t count() const { return count_; }
  // Not a median: a loop that waits for workers does so in bursts, which a median would miss.
  [[nodiscard]] double mean_s() const;
  [[nodiscard]] uint64_t first() const { return stretches_.front().first; }
  [[nodiscard]] uint64_t end() const { return stretches_.back().first + stretches_.back().count; }
  // How many times were taken. Steps that came fast share one.
  [[nodiscard]] size_t timings() const { return stretches_.size(); }
  // The mean of each batch of steps. Each but the first begins at one of these ascending numbers.
  // A batch without steps has the mean of all.
  [[nodiscard]] std::vector<double> batch_means_s(const std::vector<uint64_t>& starts) const;

 private:
  struct Stretch {
    uint64_t first = 0;
    uint64_t count = 0;
    uint64_t wall_ns = 0;  // Of each.
  };

  std::vector<Stretch> stretches_;
  uint64_t count_ = 0;
};

// How far the 95% interval of the ratio of two means reaches, as a share. Nothing if the steps are
// too few to have a spread.
//
// Neighbouring steps are alike, as a machine's speed drifts for seconds, so it goes by the means of
// a few long batches. If both runs have about the same steps, batches are compared in pairs, which
// cancels what the job does at the same step every time, such as saving.
[[nodiscard]] std::optional<double> relative_margin(const StepTimes& before,
                                                    const StepTimes& after);

}  // namespace sprof::report
