#include "report/analysis/memory/leaks.h"

#include <cmath>

#include "base/bytes.h"
#include "base/clock.h"
#include "tests/unit/support.h"

namespace sprof::test {
namespace {

using namespace report;

constexpr uint64_t kPoints = 100;

// `mib_at` takes the share of the run that has passed.
MemoryTrack track_of(const std::function<double(double)>& mib_at) {
  MemoryTrack track;
  for (uint64_t point = 0; point < kPoints; ++point) {
    const auto bytes = static_cast<uint64_t>(kMiB * mib_at(static_cast<double>(point) / kPoints));
    track.history.push_back({{.since_ns = point * kNsPerSecond,
                              .until_ns = (point + 1) * kNsPerSecond,
                              .copied_bytes = bytes},
                             {{{1, {}}, 500 * kMiB}, {{2, {}}, bytes}}});
  }
  return track;
}

bool leaks(const std::function<double(double)>& mib_at) {
  const MemoryTrack track = track_of(mib_at);
  const std::optional<Leak> leak = find_leak(track, {0, kPoints * kNsPerSecond}, kNsPerSecond);
  if (leak) CHECK(leak->lines == ByBytes<MemoryLine>{{{2, {}}, leak->bytes}});
  return leak.has_value();
}

TEST_CASE("growth that goes on is a leak", "[memory]") {
  CHECK(leaks([](double at) { return 100 * at; }));
  CHECK(leaks([](double at) { return 100 * at * at; }));
  CHECK(leaks([](double at) { return 50 * std::floor(6 * at); }));
  CHECK(leaks([](double at) { return 500 * std::max(0.0, at - 0.4); }));
  CHECK(leaks([](double at) { return 300 * at + 200 * std::fmod(10 * at, 1); }));
}

TEST_CASE("growth that stops, slows or is given back is none", "[memory]") {
  CHECK_FALSE(leaks([](double at) { return 10 * at; }));
  CHECK_FALSE(leaks([](double at) { return at < 0.6 ? 0 : 500; }));
  for (const double pace : {2.0, 3.0, 5.0})
    CHECK_FALSE(leaks([=](double at) { return 500 * (1 - std::exp(-pace * at)); }));
  for (const double full : {0.1, 0.5, 0.7, 0.8})
    CHECK_FALSE(leaks([=](double at) { return 500 * std::min(at, full); }));
  for (const double epochs : {2.0, 3.0, 7.0})
    CHECK_FALSE(leaks([=](double at) { return 500 * std::fmod(epochs * at, 1); }));
}

TEST_CASE("pages that a worker got at once were not copied by its own reads", "[memory]") {
  CHECK(gradually_copied_bytes(track_of([](double at) { return 2000 * std::min(at, 0.25); })) ==
        500 * kMiB);
  CHECK(gradually_copied_bytes(track_of([](double at) { return 400 + 100 * at; })) == 0);
}

}  // namespace
}  // namespace sprof::test
