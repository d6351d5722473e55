#include "sampler/procfs/proc_files.h"

#include "tests/unit/support.h"

namespace sprof::sampler {

TEST_CASE("a status gives the ids of a thread in a pid namespace") {
  const TaskStatus status =
      parse_status(701, "Name:\tworker\nTgid:\t700\nPPid:\t650\nNSpid:\t701\t3\n")
          .value_or(TaskStatus{});
  CHECK(status.name == "worker");
  CHECK(status.pid == 700);
  CHECK(status.parent_pid == 650);
  CHECK(status.inner_tid == 3);
}

TEST_CASE("a task that was reaped while its status was read has gone") {
  CHECK_FALSE(parse_status(700, ""));
  CHECK_FALSE(parse_status(700, "Name:\tworker\nTgid:\t0\nPPid:\t0\nNSpid:\t0\n"));
  CHECK_FALSE(parse_status(700, "Name:\tworker\nTgid:\t0\nPPid:\t0\n"));
  CHECK_FALSE(parse_status(700, "Name:\tworker\nTgid:\t700\nPPid:\t650\nNSpid:\t0\n"));
}

}  // namespace sprof::sampler
