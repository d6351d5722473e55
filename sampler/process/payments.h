#pragma once

#include "recording/markers.h"
#include "sampler/accounting/ledger.h"
#include "sampler/accounting/short_lives.h"
#include "sampler/process/region_reader.h"
#include "sampler/stacks/profile_sink.h"

namespace sprof::sampler {

// Writes what the ledgers of one process pay out, and names their remainders.
class Payments {
 public:
  explicit Payments(ProfileSink& sink) : sink_(sink) {}

  void pay(uint32_t thread_id, Account account, const Sighting& share);
  // For CPU time whose place another thread may yet lend. The claim may outlive this object, and
  // holds `listing` until it is paid.
  [[nodiscard]] ShortLives::Claim promise(uint32_t thread_id, uint64_t time_ns, uint64_t cpu_ns,
                                          std::shared_ptr<void> listing);
  // For CPU time that is in no ledger. `wall_ns` is the part that is in no thread's life either.
  void pay_unsampled(uint32_t thread_id, uint64_t time_ns, uint64_t cpu_ns, uint64_t wall_ns,
                     std::string_view marker);

  // Null while the process has no agent.
  void set_regions(const RegionReader* regions) { regions_ = regions; }
  [[nodiscard]] const RegionReader* regions() const { return regions_; }
  [[nodiscard]] bool is_paused() const;

  // The marker for CPU time that no sample explains, once lost samples have had their part.
  void name_remainder(std::string_view marker) { remainder_ = marker; }
  [[nodiscard]] std::string_view remainder_name() const { return remainder_; }
  void add_lost(uint64_t cpu_ns) { lost_ns_ += cpu_ns; }
  [[nodiscard]] bool owes_lost() const { return lost_ns_ != 0; }

  [[nodiscard]] uint64_t paid_cpu_ns() const { return paid_cpu_ns_; }

 private:
  void pay_running(recording::Sample sample, const Place* place);

  ProfileSink& sink_;
  const RegionReader* regions_ = nullptr;
  std::string_view remainder_ = recording::marker::kRemainder;
  uint64_t lost_ns_ = 0;
  uint64_t paid_cpu_ns_ = 0;
};

}  // namespace sprof::sampler
