"""Ranks that no launcher has numbered, and jobs that hang."""

import os
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import SYSTEM_PYTHON, wait_until

GLOO = {"GLOO_SOCKET_IFNAME": "lo"}


def line_of(program, name):
    lines = Path(program).read_text().splitlines()
    number = next(n for n, line in enumerate(lines, 1) if line.endswith(f"# line: {name}"))
    return f"{Path(program).name}:{number}"


def ranks_of(hang):
    return [[process["rank"] for process in group["processes"]] for group in hang["groups"]]


def check_spawned_ranks(user, python, method):
    program = user.program("spawned_ranks.py")
    # srun gives its one task a number, which every process inherits.
    user.record(python, program, method, env=GLOO | {"SLURM_PROCID": "0"})
    ranks = user.rows("--by-rank")
    overview = user.table()

    assert sorted(ranks) == ["[no rank]", "rank 0", "rank 1", "rank 2"]
    assert [name for name, row in ranks.items() if row["straggler"]] == ["rank 2"]
    assert line_of(program, "late") in ranks["rank 2"]["line"]
    for rank in range(3):
        assert ranks[f"rank {rank}"]["steps"] == 30
        assert user.stacks("--rank", rank).having(r"_worker_loop .*;Noise\.__getitem__ ")
    assert "straggler" in [finding["id"] for finding in overview["findings"]]
    assert overview["hang"] is None


def test_forked_ranks_and_their_workers_are_numbered(user, any_torch_python):
    check_spawned_ranks(user, any_torch_python, "fork")


@pytest.mark.full
def test_spawned_ranks_are_numbered(user, torch_python):
    check_spawned_ranks(user, torch_python, "spawn")


def test_a_deadlock_that_timed_out_is_a_hang(user, torch_python):
    program = user.program("spawned_ranks.py")
    run = user.record(torch_python, program, "fork", "hang", env=GLOO, status=1)
    overview = user.table()

    assert "sprof: hang: no progress for " in run.stderr
    assert overview["findings"][0]["id"] == "hang"
    assert line_of(program, "odd") in overview["findings"][0]["where"]
    assert overview["hang"]["after_step"] == 10
    assert ranks_of(overview["hang"]) == [["1"], ["0", "2"]]
    communication = next(row for row in overview["phases"] if row["name"] == "communication")
    assert communication["hung_s"] > communication["exit_s"] + 3


def test_a_hang_is_told_while_it_lasts_and_other_stalls_are_not(user):
    program = user.program("stalls.py")
    env = {"PYTHONPATH": str(user.install / "lib/sprof/python")}
    told = {}
    with ExitStack() as running:
        for mode in ("saving", "done", "stuck"):
            told[mode] = user.directory / f"{mode}.txt"
            command = ["record", "-o", f"{mode}.data", "--", SYSTEM_PYTHON, program, mode]
            stderr = running.enter_context(told[mode].open("w"))
            job = user.start(*command, env=env, stderr=stderr, start_new_session=True)
            running.enter_context(job)
            running.callback(os.killpg, job.pid, signal.SIGKILL)
        wait_until(lambda: "rank 0" in told["stuck"].read_text())
        growing = user.table("stuck.data")["hang"]
        # Past the second time that a recorder would look.
        wait_until(lambda: user.table("stuck.data")["hang"]["seconds"] > growing["seconds"] + 4)
    killed = user.table("stuck.data")["hang"]

    assert told["stuck"].read_text().count("the job seems to hang") == 1
    for hang in (growing, killed):
        assert (hang["after_step"], ranks_of(hang)) == (19, [["1"], ["0"]])
        assert hang["groups"][0]["state"] == "running"
        assert line_of(program, "waits") in hang["groups"][1]["where"]
    for mode in ("saving", "done"):
        assert "hang" not in told[mode].read_text()
        assert user.table(f"{mode}.data")["hang"] is None


@pytest.mark.full
def test_a_hang_is_told_at_the_end_of_a_run_too_long_for_a_summary(user):
    program = user.program("long_then_stuck.py")
    env = {"PYTHONPATH": str(user.install / "lib/sprof/python")}
    command = [SYSTEM_PYTHON, program, "sprof.data", "4.1", "6.5"]
    run = user.record(*command, options=["-F", "10000"], env=env, status=1)
    (told,) = (line for line in run.stderr.splitlines() if line.startswith("sprof: hang: "))

    assert told.endswith(f"after step {run.stdout.strip()}")
    assert line_of(program, "stuck") in run.stderr
    assert "counted by" not in run.stderr
