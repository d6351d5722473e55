"""That all CPU time is seen, and lands where it was spent."""

import json

import pytest
from harness import SYSTEM_PYTHON, assert_shares, children_cpu_seconds


@pytest.mark.full
def test_system_time_lands_on_its_line_without_privilege(sprof, source):
    run = sprof.unprivileged().record(
        SYSTEM_PYTHON, sprof.program("system_time.py"), options=source
    )
    stacks = sprof.stacks()

    assert_shares(stacks, json.loads(run.stdout)["cpu_s"], sprof.info()["samples"])
    for name, least, most in [("fault", 0.3, 1), ("read", 0.8, 1), ("compute", 0, 0.15)]:
        line = stacks.having(rf";{name} \(")
        assert least <= line.having(r"\[kernel\]").seconds / line.seconds <= most, name


@pytest.mark.full
def test_kernel_frames_appear_with_privilege(privileged):
    privileged.record(SYSTEM_PYTHON, privileged.program("system_time.py"), options=("-F", 499))
    kernel = privileged.stacks().having(r"_\[k\]")

    assert kernel.having("page_fault").having(r";fault \(").seconds > 0.1
    assert kernel.having("sys_read").having(r";read \(").seconds > 0.05
    assert not kernel.having("read_zero|read_iter_zero").lacking(r";read \(")


@pytest.mark.parametrize("kind", ["threads", "processes"])
@pytest.mark.full
def test_short_lives_get_their_share(sprof, source, kind):
    sprof.unprivileged().record(sprof.program("short_lived"), kind, options=source)

    assert_shares(sprof.stacks(), {"brief_work": 1, "lasting_work": 1}, 400)
    assert sprof.info()[kind] == 1001


@pytest.mark.full
def test_forking_while_threads_start_counts_nothing_twice(perf):
    perf.record(perf.program("short_lived"), "both", options=("--source", "perf"))
    seconds = [row["self_s"] for row in perf.table("--by-thread", "--focus", "longer_work")["rows"]]

    assert 0.9 * 300 * 0.02 < sum(seconds) < 1.1 * 300 * 0.02
    assert max(seconds) < 0.055


def test_every_descendant_is_sampled(sprof, source):
    before = children_cpu_seconds()
    sprof.unprivileged().record(SYSTEM_PYTHON, sprof.program("family.py"), options=source)
    used = children_cpu_seconds() - before
    rows = sprof.rows("--by-symbol")
    info = sprof.info()

    for name in ("in_fork", "in_spawn", "in_forkserver", "killed", "in_shell", "after_exec"):
        assert rows[name]["total_s"] == pytest.approx(0.3, abs=0.1), name
    # The fork server outlives its parent, so its child is not in anyone's resource usage.
    assert info["actual_cpu_s"] > used - info["recorder_cpu_s"] + 0.15
    total = sprof.table("--by-process")["total_s"]
    assert total == pytest.approx(info["actual_cpu_s"], rel=0.01)
    assert set(sprof.rows("--by-symbol", "--rank", 3)) & {"in_shell", "in_fork"} == {"in_shell"}


@pytest.mark.parametrize(
    "command",
    [
        ["{}/spin_static", "1"],
        ["sh", "-c", "{}/spin_static 1; true"],
        ["env", "-i", "{}/spin", "1"],
    ],
    ids=["static", "static-child", "cleared-environment"],
)
def test_programs_without_the_agent_get_native_stacks(perf, command):
    run = perf.record(*(word.format(perf.program("")) for word in command))
    stacks = perf.stacks()

    assert "native frames only" in run.stderr
    assert stacks.having(r"^\[native frames only\];_start;.*main;outer;inner").seconds > 0.5
    assert stacks.seconds == pytest.approx(perf.info()["actual_cpu_s"], abs=0.05)


def test_without_agent_or_perf_events_the_time_is_still_a_row(sprof):
    run = sprof.refusing("perf").record(sprof.program("spin_static"))

    assert "has no stacks" in run.stderr
    assert sprof.rows("--by-symbol")["[not sampled: no agent]"]["self_s"] > 0.4
