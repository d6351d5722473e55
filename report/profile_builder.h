#pragma once

#include <functional>
#include <memory>

#include "report/loader.h"

namespace sprof::report {

// Translates a recording's ids into a profile's, and hands each sample to `on_entry`.
class ProfileBuilder : public recording::Visitor {
 public:
  // The sample stands for the time up to `time_ns`.
  using OnEntry = std::function<void(uint64_t time_ns, const Entry& entry)>;

  [[nodiscard]] static std::unique_ptr<ProfileBuilder> create(Profile& profile,
                                                              const LoadOptions& options,
                                                              OnEntry on_entry);

  // Before each file.
  virtual void begin_recording() = 0;
};

}  // namespace sprof::report
