#pragma once

#include <memory>
#include <string>

#include "recording/stack_tables.h"

namespace sprof::sampler {

// The stack of a place that allocates. There are thousands, so each shares its start with another.
class Site {
 public:
  // `like` may be null.
  Site(const recording::HeldStack& stack, std::string region, std::shared_ptr<const Site> like);

  [[nodiscard]] recording::HeldStack stack() const;
  [[nodiscard]] const std::string& region() const { return region_; }

 private:
  std::shared_ptr<const Site> start_;
  size_t shared_count_ = 0;  // Of that one's frames.
  recording::HeldStack rest_;
  std::string region_;
};

}  // namespace sprof::sampler
