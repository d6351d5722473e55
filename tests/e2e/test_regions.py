"""Regions, steps and pauses, from sprof's Python package."""

import json
import signal
import subprocess

import pytest
from harness import SYSTEM_PYTHON
from region_harness import counts, progress, work_in

FAST = ("-F", 999)


def package(sprof):
    return {"PYTHONPATH": str(sprof.install / "lib/sprof/python"), "PYTHONDONTWRITEBYTECODE": "1"}


def record(sprof, scenario, python=SYSTEM_PYTHON, **others):
    recorder = sprof.unprivileged() if python == SYSTEM_PYTHON else sprof
    command = [python, sprof.program("regions.py"), scenario]
    return recorder.record(*command, options=FAST, env=package(sprof), **others)


def assert_work_is_in_its_regions(sprof):
    assert work_in(sprof) == {"none", "train", "train_inner", "side"}
    for metric in ("cpu", "wall"):
        assert work_in(sprof, "train", metric) == {"train", "train_inner"}
        assert work_in(sprof, "inner", metric) == {"train_inner"}
        assert work_in(sprof, "side", metric) == {"side"}
    inner = sprof.stacks("--metric", "wall", "--region", "train/inner").having(";in_train_inner ")
    assert inner.having(r"\[wait: sleep\]")
    everywhere = sprof.stacks("--metric", "wall").having(";in_train_inner ")
    assert inner.seconds == pytest.approx(everywhere.seconds, abs=1e-4)


def test_regions_follow_threads_forks_and_exceptions(sprof, python):
    record(sprof, "nesting", python)

    assert_work_is_in_its_regions(sprof)
    assert counts(sprof) == {"train": 2, "train/inner": 2, "side": 1, "train/side": 1}


def test_a_suspended_function_is_outside_its_regions(sprof):
    assert "Traceback" not in record(sprof, "suspending").stderr

    assert_work_is_in_its_regions(sprof)
    assert counts(sprof) == {"train": 2, "train/inner": 1, "side": 1}


def test_counts_are_exact_and_timely_and_survive_a_kill(sprof):
    record(sprof, "counting", status=-signal.SIGKILL)
    steps = [(time, count) for time, region, count in progress(sprof) if not region]

    assert counts(sprof) == {"": 500, "train": 500, "train/inner": 500}
    assert steps == sorted(steps)
    assert steps[0][0] > 0.3
    assert steps[0][1] == 1
    assert steps[-1][0] - steps[0][0] > 0.499
    assert len(steps) >= 3


def test_odd_and_endless_names_stay_bounded(sprof):
    record(sprof, "endless")
    totals = counts(sprof)
    batches = {name: count for name, count in totals.items() if name.startswith("train/")}

    assert {"7", "[unnamed]", "a b", "?", "é" * 48} <= set(totals)
    assert max(name.count("deep") for name in totals) == 32
    assert sum(batches.values()) == 50_000
    assert 1000 < len(batches) <= 1024
    assert batches["train/[other regions]"] > 48_000
    assert work_in(sprof, "train") == {"train"}
    assert not work_in(sprof, "deep")


def test_paused_time_is_one_row(sprof, source):
    command = [SYSTEM_PYTHON, sprof.program("regions.py"), "pausing"]
    run = sprof.unprivileged().record(*command, options=(*FAST, *source), env=package(sprof))
    truth = json.loads(run.stdout)
    cpu, wall = sprof.stacks(), sprof.stacks("--metric", "wall")
    main = sprof.stacks("--metric", "wall", "--thread", "main")
    paused = r"(^|;)\[paused\]$"

    assert not wall.having(";hidden ")
    assert not wall.having(r"\[paused\]").lacking(paused)
    assert cpu.having(";in_none ")
    assert cpu.having(paused).seconds == pytest.approx(truth["cpu"], abs=0.08)
    tolerance = 0.2 * truth["wall"]
    assert main.having(paused).seconds == pytest.approx(truth["wall"], abs=tolerance)
    # The other thread is in one wait from before the pause until after it.
    assert wall.having(paused).seconds == pytest.approx(2 * truth["wall"], abs=2 * tolerance)


@pytest.mark.parametrize("scenario", ["nesting", "suspending", "endless"])
@pytest.mark.parametrize("env", [{}, {"SPROF_AGENT": "stale"}], ids=["plain", "no agent"])
def test_without_a_recorder_it_does_nothing(sprof, scenario, env):
    command = [SYSTEM_PYTHON, sprof.program("regions.py"), scenario]
    run = subprocess.run(command, env=package(sprof) | env, capture_output=True, text=True)

    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")


def test_it_breaks_no_compiled_graph(sprof, torch_python):
    command = [torch_python, sprof.program("regions.py"), "compiled"]
    sprof.unprivileged().record(*command, env=package(sprof))

    assert counts(sprof) == {"side": 1}
