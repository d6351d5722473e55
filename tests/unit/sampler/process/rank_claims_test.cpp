#include "sampler/process/rank_claims.h"

#include "tests/unit/support.h"

namespace sprof::sampler {
namespace {

RankClaims started_with(const std::string& variable) {
  RankClaims claims;
  claims.begin_program(variable);
  return claims;
}

TEST_CASE("a variable that is set once gives the rank, and one for each child none", "[ranks]") {
  RankClaims claims = started_with("");
  claims.see_variable("2");
  claims.see_variable("2");
  CHECK(claims.rank() == "2");
  claims.see_variable("3");
  CHECK(claims.rank().empty());
  claims.join_group("5");
  CHECK(claims.rank() == "5");
}

TEST_CASE("a group's member passes its rank down, and its launcher has none", "[ranks]") {
  // All have the variable of the task that srun started, but one.
  RankClaims launcher = started_with("0");
  RankClaims member = launcher;
  RankClaims fork_server = launcher;
  RankClaims worker = launcher;
  RankClaims other = started_with("7");
  member.join_group("3");
  RankClaims::relate({{1, {0, &launcher}},
                      {2, {1, &member}},
                      {3, {2, &fork_server}},
                      {4, {3, &worker}},
                      {5, {2, &other}}});

  CHECK(launcher.rank().empty());
  CHECK(worker.rank() == "3");
  CHECK(other.rank() == "7");
}

TEST_CASE("the first rank may start the others, whichever joins first", "[ranks]") {
  for (const bool parent_is_first : {false, true}) {
    RankClaims parent;
    RankClaims child;
    for (const bool is_parent : {parent_is_first, !parent_is_first}) {
      is_parent ? parent.join_group("0") : child.join_group("1");
      RankClaims::relate({{1, {0, &parent}}, {2, {1, &child}}});
    }
    CHECK(parent.rank() == "0");
    CHECK(child.rank() == "1");
  }
}

}  // namespace
}  // namespace sprof::sampler
