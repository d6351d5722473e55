#include "report/analysis/pair_lines.h"

#include "tests/unit/support.h"

namespace sprof::test {
namespace {

using report::LinePairs;
using report::SeenLines;

// Each line spends all its time in one call, or in none.
SeenLines lines_calling(const std::map<uint32_t, std::string>& calls) {
  SeenLines lines;
  for (const auto& [number, call] : calls) {
    lines[number].calls[0][call] = lines[number].calls[1][call] = 1;
    lines[number].is_common = true;
  }
  return lines;
}

// Of a function that begins on line 1 in both runs.
LinePairs pairs_of(const SeenLines& before, const SeenLines& after) {
  LinePairs pairs;
  pair_by_calls(before, after, pairs);
  pairs[0] = 0;
  pair_by_place(before, after, pairs);
  pairs.erase(0);
  return pairs;
}

TEST_CASE("texts pair lines that moved, were indented, or repeat", "[diff]") {
  const std::vector<std::string> before = {"a()", "sync()", "b()", "sync()", "gone()", "c()"};
  const std::vector<std::string> after = {"c()", "with x:", "  a()", "  sync()", "b()", "sync()"};

  CHECK(report::pair_by_text(before, after) == LinePairs{{1, 3}, {2, 4}, {3, 5}, {4, 6}, {6, 1}});
}

TEST_CASE("lines are paired by what they call, in any order", "[diff]") {
  CHECK(pairs_of(lines_calling({{2, "load"}, {3, "fit"}, {4, "save"}}),
                 lines_calling({{2, "new"}, {3, "save"}, {5, "load"}, {9, "fit"}})) ==
        LinePairs{{2, 5}, {3, 9}, {4, 3}});
}

TEST_CASE("lines that call the same are paired only if there are as many", "[diff]") {
  const SeenLines before = lines_calling({{2, "work"}, {3, "work"}});

  CHECK(pairs_of(before, lines_calling({{4, "work"}, {7, "work"}})) == LinePairs{{2, 4}, {3, 7}});
  CHECK(pairs_of(before, lines_calling({{2, "work"}, {3, "work"}, {4, "work"}})).empty());

  SeenLines with_rare = lines_calling({{2, "work"}, {4, "work"}, {7, "work"}});
  with_rare[2].is_common = false;
  CHECK(pairs_of(before, with_rare) == LinePairs{{2, 4}, {3, 7}});
}

TEST_CASE("a rewritten line is paired only if its neighbours hold it in place", "[diff]") {
  const SeenLines before = lines_calling({{2, "load"}, {3, "slow"}, {4, "save"}});

  CHECK(pairs_of(before, lines_calling({{5, "load"}, {6, "quick"}, {7, "save"}})).at(3) == 6);
  CHECK_FALSE(pairs_of(before, lines_calling({{2, "load"}, {3, "log"}, {5, "save"}})).contains(3));
}

TEST_CASE("lines that call nothing are paired by their spacing", "[diff]") {
  CHECK(pairs_of(lines_calling({{5, ""}, {6, ""}}), lines_calling({{6, ""}, {7, ""}})) ==
        LinePairs{{5, 6}, {6, 7}});
  CHECK(pairs_of(lines_calling({{5, ""}}), lines_calling({{5, ""}})) == LinePairs{{5, 5}});
  CHECK(pairs_of(lines_calling({{5, ""}}), lines_calling({{8, ""}})).empty());
  CHECK(pairs_of(lines_calling({{5, ""}, {6, ""}}), lines_calling({{5, ""}, {8, ""}})).empty());
}

}  // namespace
}  // namespace sprof::test
