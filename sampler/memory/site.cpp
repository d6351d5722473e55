#include "sampler/memory/site.h"

#include <algorithm>

namespace sprof::sampler {

Site::Site(const recording::HeldStack& stack, std::string region, std::shared_ptr<const Site> like)
    : start_(std::move(like)), region_(std::move(region)) {
  const recording::HeldStack other = start_ ? start_->stack() : recording::HeldStack();
  const auto are_same = [](const auto& one, const auto& two) {
    return one.first.serial() == two.first.serial() && one.second == two.second;
  };
  const auto own = std::ranges::mismatch(stack, other, are_same).in1;
  shared_count_ = own - stack.begin();
  rest_.assign(own, stack.end());
  // So a chain of them is never longer than a stack.
  while (start_ && start_->shared_count_ >= shared_count_) start_ = start_->start_;
}

recording::HeldStack Site::stack() const {
  recording::HeldStack frames(rest_.rbegin(), rest_.rend());
  for (const Site* site = this; site->start_; site = site->start_.get()) {
    const Site& start = *site->start_;
    const auto count = static_cast<ptrdiff_t>(site->shared_count_ - start.shared_count_);
    frames.insert(frames.end(), start.rest_.rend() - count, start.rest_.rend());
  }
  std::ranges::reverse(frames);
  return frames;
}

}  // namespace sprof::sampler
