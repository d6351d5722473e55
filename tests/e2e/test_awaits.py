"""An idle event loop's time goes to the awaits of its tasks."""

import json
from pathlib import Path

import pytest
from attach_harness import running
from gpu_harness import marked_lines
from harness import SYSTEM_PYTHON, share_tolerance

WALL = ("--metric", "wall", "--thread", "main")
# A wait's ends are found by looks, and a busy machine may delay those.
LOOKS_S = 0.1


def assert_waits_in_turn(sprof, run):
    lines = marked_lines(Path(sprof.program("awaits.py")).read_text())
    stacks = sprof.stacks(*WALL)
    rows = {(row["function"], row["line"]): row for row in sprof.table("--by-line", *WALL)["rows"]}

    for name, seconds in json.loads(run.stdout).items():
        found = stacks.having(rf";in_turn [^;]*;{name} \([^;]*:{lines[name]}\);.*\[wait: sleep")
        assert found.seconds == pytest.approx(seconds, abs=LOOKS_S), name
        assert rows[name, lines[name]]["self_s"] == pytest.approx(seconds, abs=LOOKS_S), name
    assert not stacks.having(r"\[awaiting\].*;blocks ")


def test_each_wait_goes_to_its_await(python_user, python):
    run = python_user.record(python, python_user.program("awaits.py"), "in_turn")

    assert_waits_in_turn(python_user, run)


@pytest.mark.full
def test_so_it_does_under_uvloop(user):
    run = user.record(SYSTEM_PYTHON, user.program("awaits.py"), "in_turn", "uvloop")

    assert_waits_in_turn(user, run)


def test_tasks_that_wait_at_once_divide_the_time(python_user, python):
    run = python_user.record(python, python_user.program("awaits.py"), "at_once")
    awaiting = python_user.stacks(*WALL).having(r";\[awaiting\];at_once ")

    for name, seconds in json.loads(run.stdout).items():
        whole = awaiting.having(rf";{name} ")
        slow, quick = (whole.having(f";{each}_fetch ").seconds for each in ("slow", "quick"))
        assert whole.seconds == pytest.approx(seconds, abs=LOOKS_S), name
        assert slow + quick == pytest.approx(whole.seconds, rel=0.02), name
        assert slow / quick == pytest.approx(3 if name == "gathered" else 1, rel=0.05), name


def test_a_crowd_of_tasks_is_sampled(python_user, python):
    run = python_user.record(python, python_user.program("awaits.py"), "crowd")
    awaiting = python_user.stacks(*WALL).having(r";\[awaiting\];")
    share = awaiting.having(";quick_fetch ").seconds / awaiting.seconds

    assert awaiting.seconds == pytest.approx(json.loads(run.stdout)["crowd"], abs=2 * LOOKS_S)
    # At least three waits are read, with 512 tasks each.
    assert abs(share - 0.25) < share_tolerance(0.25, 3 * 512)


def test_attaching_sees_the_awaits(python_user, tracer, python):
    sprof = tracer if python_user.user is not None else python_user
    with running(sprof, python, sprof.program("awaits.py"), "lasting") as job:
        job.stdout.readline()
        sprof.run("record", "-p", job.pid, "--duration", "500ms")
    stacks = sprof.stacks(*WALL)

    for name in "slow_fetch", "quick_fetch":
        found = stacks.having(rf"\[awaiting\];lasting [^;]*;{name} ")
        assert found.seconds == pytest.approx(stacks.seconds / 2, abs=LOOKS_S / 2), name
