#pragma once

#include "report/analysis/sample_log.h"
#include "report/filters/selection.h"
#include "report/loading/loader.h"

namespace sprof::report {

// A profile whose samples can be gone through again in order of time.
class TimedProfile {
 public:
  // The span is cut into a few hundred slices of a round length. GPU time has no finer order,
  // but for `options.cuts_by_recording`, at which samples are divided too.
  // `earlier` is any profile of the same files, which spares a pass over them.
  TimedProfile(const std::vector<std::string>& paths, LoadOptions options,
               const Profile* earlier = nullptr);

  // Its entries are summed over the slices.
  [[nodiscard]] const Profile& profile() const { return profile_; }
  [[nodiscard]] const LoadOptions& options() const { return options_; }
  [[nodiscard]] uint64_t slice_ns() const { return slice_ns_; }
  [[nodiscard]] uint32_t slice_count() const { return slice_count_; }

  // The samples that the selection's filters let through, as SampleLog::replay gives them.
  void replay(const Selection& selection,
              const std::function<bool(const TimedSample&)>& visit) const;
  // Of those, the ones that have weight in the selection's metric.
  [[nodiscard]] uint64_t count(const Selection& selection) const;

  // Told now and then what share of a replay is done.
  void watch_replays(std::function<void(double)> on_replay) { on_replay_ = std::move(on_replay); }

 private:
  [[nodiscard]] uint16_t round_slice_of(const TimedSample& sample) const;

  LoadOptions options_;
  Profile profile_;
  SampleLog log_;
  uint64_t slice_ns_ = 0;
  uint32_t slice_count_ = 0;
  std::function<void(double)> on_replay_;
};

// Such as "rank 0, pid 7: python train.py" and "pt_autograd_0 (tid 9)".
[[nodiscard]] std::string process_title(const recording::Process& process);
[[nodiscard]] std::string thread_title(const Thread& thread);

}  // namespace sprof::report
