// One of two runs that are compared: what of it is loaded, and its lead threads' time.
#pragma once

#include "report/analysis/steady_state.h"
#include "report/analysis/verdict.h"
#include "report/views/diff.h"

namespace sprof::report {

struct DiffInput {
  std::vector<std::string> paths;
  LoadOptions options{};  // With its steps.
  Filters filters{};
  bool ends_at_given_time = false;  // Then its length says nothing of its speed.
};

// What the runs' times are divided by.
enum class DiffUnit : uint8_t { kRun, kCountedStep, kGivenStep, kEntry };

class DiffRun {
 public:
  using ChooseMetric = std::function<Metric(const Profile&)>;

  // `unit` is one that the input has.
  DiffRun(DiffInput input, DiffUnit unit, const ChooseMetric& choose_metric);
  DiffRun(const DiffRun&) = delete;
  DiffRun& operator=(const DiffRun&) = delete;
  ~DiffRun() = default;

  [[nodiscard]] Profile& profile() { return profile_; }
  [[nodiscard]] const DiffInput& input() const { return input_; }
  // All threads, in the chosen metric.
  [[nodiscard]] const Selection& selection() const { return selection_; }
  // The lead threads' wall time that the filters let through.
  [[nodiscard]] const Selection& leads() const { return *leads_; }
  [[nodiscard]] const std::vector<uint32_t>& lead_threads() const { return lead_threads_; }
  // Whether the filters leave out some of the lead threads' time.
  [[nodiscard]] bool is_part() const { return is_part_; }
  // Those of the slowest lead process; null without steps.
  [[nodiscard]] const StepSeries* series() const { return series_; }
  [[nodiscard]] const std::optional<StepTimes>& steps() const { return steps_; }
  // Evaluation among the steps that is no part of their time.
  [[nodiscard]] uint64_t evaluation_ns() const { return evaluation_ns_; }
  // Whether the recording lasts as long as the job's work did.
  [[nodiscard]] bool has_own_end() const;

  // Drops from leads() what the steps' time leaves out. Filters that choose a part may mean it.
  void leave_out_evaluation();

  // For these, `unit` is the constructor's or else kRun.
  // The time of one unit, whatever the filters say.
  [[nodiscard]] double whole_s(DiffUnit unit) const;
  // How many units leads() holds. Zero if there are none, as of a region that they never entered.
  [[nodiscard]] double lead_units(DiffUnit unit) const;
  [[nodiscard]] RunTime time(DiffUnit unit, bool of_part) const;

 private:
  void find_leads();
  void find_steps();
  void select_leads(DiffUnit unit);
  [[nodiscard]] TimeSpan measured_span(const StepSeries& series) const;
  [[nodiscard]] double counted_per_given() const;

  DiffInput input_;
  std::optional<SteadyState> steady_;  // If more than the steps is loaded, to divide by --per.
  Profile profile_;
  Selection selection_;
  std::vector<uint32_t> lead_threads_;
  std::optional<Selection> leads_;
  bool is_part_ = false;
  Weights lead_total_;  // Without the filters, in the time that leads() is of.
  uint64_t all_cpu_ns_ = 0;
  uint64_t lead_count_ = 0;  // Of steps or entries, as counted in each lead's process.
  const StepSeries* series_ = nullptr;
  std::optional<StepTimes> steps_;
  uint64_t evaluation_ns_ = 0;
};

}  // namespace sprof::report
