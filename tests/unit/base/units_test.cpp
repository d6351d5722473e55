#include "base/units.h"

#include "base/clock.h"
#include "base/text.h"
#include "tests/unit/support.h"

namespace sprof {
namespace {

TEST_CASE("times are read as people type them", "[units]") {
  CHECK(parse_duration_ns("90", "--to") == 90 * kNsPerSecond);
  CHECK(parse_duration_ns("200ms", "--to") == 200 * kNsPerMs);
  CHECK(parse_duration_ns("1.5H", "--to") == 5400 * kNsPerSecond);
  CHECK(parse_duration_ns(" 1 min 30s", "--to") == 90 * kNsPerSecond);
}

TEST_CASE("times are read as Slurm, Go and people write them", "[units]") {
  const std::pair<const char*, uint64_t> cases[] = {
      {"00:05:00", 300},         {"5:00", 300},     {"48:00:00", 172'800},
      {"00:90:00", 5400},        {"1-12", 129'600}, {"1-00:30", 88'200},
      {"2-00:00:01", 172'801},   {"1h0m30s", 3630}, {"5 minutes", 300},
      {"1 hour, 30 mins", 5400}, {"2hrs", 7200},    {"1 day", 86'400},
      {"1w", 604'800},           {"1e3", 1000},     {"+30s", 30}};
  for (const auto& [text, seconds] : cases) {
    CAPTURE(text);
    CHECK(parse_duration_ns(text, "--to") == seconds * kNsPerSecond);
  }
  CHECK(parse_duration_ns("01:23.456", "--to") == 83'456 * kNsPerMs);
  CHECK(parse_duration_ns("250µs", "--to") == 250 * kNsPerUs);
  CHECK(parse_duration_ns("1e-3", "--to") == kNsPerMs);
}

TEST_CASE("sizes are read as people type them", "[units]") {
  CHECK(parse_size("200M", "--max-size") == 200 * kMiB);
  CHECK(parse_size("1GiB", "--max-size") == 1024 * kMiB);
  CHECK(parse_size("1.5 gb", "--max-size") == 1'500'000'000);
  CHECK(parse_size("200Mi", "--max-size") == 200 * kMiB);
  CHECK(parse_size("0.5Gi", "--max-size") == 512 * kMiB);
  CHECK(parse_size("129e6", "--max-size") == 129'000'000);
  CHECK(parse_size("20000 bytes", "--max-size") == 20'000);
}

TEST_CASE("what is not clearly a time is refused", "[units]") {
  for (const char* text :
       {"",      "s",     "-1s", "1,5h", "1m30", "5 parsecs", "nan", "inf",   "99999999999d",
        "1e999", "-0",    ":",   "5:",   ":5",   "1:2:3:4",   "1-",  "1-2-3", "-1:00",
        "1:-5",  "1:30h", "1h,"}) {
    CAPTURE(text);
    CHECK(contains(test::failure_of([&] { return parse_duration_ns(text, "--to"); }), "--to"));
  }
}

}  // namespace
}  // namespace sprof
