"""Wall time: running, runnable and blocked."""

import json
import os
import re
import subprocess

import pytest
from harness import SYSTEM_PYTHON, assert_shares

WALL = ("--metric", "wall")
REASONS = {
    "on_pipe": "pipe",
    "on_socket": "socket",
    "on_polled_socket": "socket",
    "on_file": "file I/O",
    "on_sleep": "sleep",
    "on_lock": "lock",
    "on_child": "child process",
    "on_stop": "stopped",
}


def pin_to_one_core():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def test_each_wait_has_its_stack_reason_and_length(sprof, source):
    run = sprof.unprivileged().record(
        SYSTEM_PYTHON, sprof.program("waits.py"), "reasons", options=source
    )
    stacks = sprof.stacks(*WALL, "--thread", "main", "--all-frames")
    tolerance = 0.1

    for name, seconds in json.loads(run.stdout).items():
        whole = rf"^_start;.*;reasons \(.*;{name} \(.*;\[wait: {REASONS[name]}\]$"
        assert stacks.having(whole).seconds == pytest.approx(seconds, abs=tolerance), name


def test_waits_have_python_frames_on_every_interpreter(sprof, python):
    sprof.record(python, sprof.program("waits.py"), "idle_pool")
    stacks = sprof.stacks(*WALL)

    assert stacks.having(r"idle_pool .*;on_sleep .*;time\.sleep;.*\[wait: sleep\]").seconds > 0.3
    assert stacks.having(r"Event\.wait .*\[wait: lock\]").seconds > 20 * 0.5
    # A library that is still being read from disk may not be known yet.
    assert not stacks.lacking(r"\[wait: page fault\]").having("frames cut")


@pytest.mark.parametrize("pin", [None, pin_to_one_core], ids=["free", "one-core"])
@pytest.mark.full
def test_wall_shares_of_short_phases(sprof, pin):
    run = sprof.unprivileged().record(
        SYSTEM_PYTHON, sprof.workload("phases"), options=("-F", 249), preexec_fn=pin
    )

    truth = json.loads(run.stdout)["wall_s"]
    assert_shares(sprof.stacks(*WALL), truth, sprof.info()["samples"])


@pytest.mark.full
def test_waiting_for_a_cpu_after_a_sleep_goes_to_the_sleep(sprof):
    command = [SYSTEM_PYTHON, sprof.workload("phases"), "--rounds", 3000]
    with subprocess.Popen([sprof.program("spin"), "600"], preexec_fn=pin_to_one_core) as rival:
        try:
            run = sprof.record(*command, options=("-F", 249), preexec_fn=pin_to_one_core)
        finally:
            rival.kill()

    # The delays come in lumps of a time slice, which makes each sample worth less.
    samples = sprof.info()["samples"] / 4
    truth = json.loads(run.stdout)["wall_s"]
    assert_shares(sprof.stacks(*WALL), truth, samples)


def test_each_threads_wall_time_is_its_lifetime(sprof, source):
    run = sprof.unprivileged().record(
        SYSTEM_PYTHON, sprof.program("waits.py"), "lifetimes", options=source
    )
    rows = {str(row["tid"]): row for row in sprof.table("--by-thread", *WALL)["rows"]}

    for tid, seconds in json.loads(run.stdout).items():
        # A thread waits for the GIL before its first line and after its last.
        assert -0.01 * seconds < rows[tid]["self_s"] - seconds < 0.01 * seconds + 0.1


def test_time_without_a_cpu_is_told_from_blocked_time(sprof):
    spin = sprof.program("spin")
    sprof.record("sh", "-c", f"{spin} 1 & {spin} 1; wait", preexec_fn=pin_to_one_core)
    spinning = sprof.stacks(*WALL).having(";inner")

    assert spinning.having("waiting for a CPU").seconds > 1.5
    assert spinning.lacking("waiting for a CPU").seconds == pytest.approx(2, abs=0.15)
    assert sprof.info()["unread_blocked_s"] < 0.2


def test_gil_waits_are_put_down_to_the_lines_that_held_it(sprof):
    sprof.unprivileged().record(SYSTEM_PYTHON, sprof.program("waits.py"), "contention")
    table = sprof.table("--by-thread")
    main, other = sorted(sprof.table("--by-thread", *WALL)["rows"], key=lambda row: not row["main"])
    holders = {row["function"]: row["self_s"] for row in reversed(table["gil-holders"])}

    assert main["gil_held_s"] > 1.3
    assert other["gil_wait_s"] > 1.2
    assert holders["hog"] > 0.4
    assert holders["spin"] > 0.5
    assert "HELD THE GIL" in sprof.run("report", "--by-thread").stdout


def test_collections_are_put_down_to_the_lines_that_set_them_off(sprof):
    sprof.record(SYSTEM_PYTHON, sprof.program("python_frames.py"), "internals", options=("-F", 499))
    table = sprof.table("--by-thread")

    assert table["gc-triggers"][0]["function"] in ("internals", "internals.<locals>.<listcomp>")
    assert sum(row["self_s"] for row in table["gc-triggers"]) == pytest.approx(
        table["rows"][0]["gc_s"]
    )
    assert table["rows"][0]["gc_s"] > 0


def test_idle_threads_do_not_drown_a_table(sprof):
    sprof.record(SYSTEM_PYTHON, sprof.program("waits.py"), "idle_pool")
    text = sprof.run("report", "--by-line", *WALL).stdout

    assert "helper threads sat idle" in text
    assert re.search(r"SELF.*CPU +LINE\n.* (on_sleep|spin) ", text)
    assert "Condition.wait" in sprof.run("report", "--by-line", *WALL, "--thread", "all").stdout
    assert sprof.table("--by-line", *WALL)["wall_threads"] == 21


def test_a_time_range_takes_its_part_of_a_long_wait(sprof):
    sprof.record("sleep", 2)

    assert sprof.table(*WALL, "--from", "0.5", "--to", "0.75")["total_s"] == pytest.approx(
        0.25, abs=0.02
    )


def test_resources_over_time(sprof):
    code = """
import time
time.sleep(1)
kept = b"x" * (200 << 20)
open("file", "wb").write(kept[:5000000])
time.sleep(1.2)
"""
    sprof.record(SYSTEM_PYTHON, "-c", code)
    points = sprof.table("--resources")["rows"]
    process = sprof.table("--by-process", *WALL)["rows"][0]

    assert points[0]["rss_bytes"] < 50 << 20 < 200 << 20 < process["peak_rss_bytes"]
    assert (points[0]["written_bytes"], points[-1]["written_bytes"]) == (0, 5000000)
    assert points[0]["cpu_s"] < points[-1]["cpu_s"]
    assert "THROTTLED" in sprof.run("report", "--resources").stdout


def test_waits_in_a_pid_namespace(privileged):
    command = [
        "unshare",
        "--pid",
        "--fork",
        SYSTEM_PYTHON,
        privileged.program("waits.py"),
        "idle_pool",
    ]
    privileged.record(*command)

    assert privileged.stacks(*WALL).having(r"Event\.wait ").seconds > 20 * 0.5
