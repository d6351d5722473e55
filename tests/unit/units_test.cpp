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

TEST_CASE("sizes are read as people type them", "[units]") {
  CHECK(parse_size("200M", "--max-size") == 200 * kMiB);
  CHECK(parse_size("1GiB", "--max-size") == 1024 * kMiB);
  CHECK(parse_size("1.5 gb", "--max-size") == 1'500'000'000);
}

TEST_CASE("what is not clearly a time is refused", "[units]") {
  for (const char* text :
       {"", "s", "-1s", "1,5h", "1m30", "5 parsecs", "nan", "inf", "99999999999d"}) {
    CAPTURE(text);
    CHECK(contains(test::failure_of([&] { return parse_duration_ns(text, "--to"); }), "--to"));
  }
}

}  // namespace
}  // namespace sprof
