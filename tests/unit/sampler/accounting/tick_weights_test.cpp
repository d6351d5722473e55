#include "sampler/accounting/tick_weights.h"

#include <tuple>

#include "base/clock.h"
#include "tests/unit/support.h"

namespace sprof::sampler {
namespace {

constexpr uint64_t kLookNs = 10 * kNsPerMs;

TickWeights::Claim look(TickWeights& weights, const std::vector<uint64_t>& steps, size_t sure) {
  return weights.weigh_look({1, steps, kLookNs, kLookNs}, sure, kLookNs, ~0ULL);
}

TEST_CASE("a stack that two reads once agreed on by chance is not believed") {
  const std::vector<uint64_t> usual{0, 100, 8, 200, 4};
  const std::vector<uint64_t> torn{0, 100, 8, 300, 6};
  TickWeights weights;
  for (int i = 0; i < 20; ++i) std::ignore = look(weights, usual, usual.size());
  const TickWeights::Claim of_usual = look(weights, usual, usual.size());
  CHECK(of_usual.ns > 0);
  CHECK(of_usual.steps == usual.size());

  for (int i = 0; i < 100; ++i) {
    const TickWeights::Claim claim = look(weights, torn, i % 10 == 0 ? torn.size() : 3);
    CHECK(claim.ns > 0);
    CHECK(claim.steps == 3);
  }
}

}  // namespace
}  // namespace sprof::sampler
