"""Steps in jobs that do not count them, and the view and filters that go by steps."""

import itertools
import json
import signal
import subprocess

import pytest
from harness import SYSTEM_PYTHON, Sprof
from region_harness import counts

BASES = {"batches": "batches", "labels": "label", "inference": "module"}


def package(sprof):
    return {"PYTHONPATH": str(sprof.install / "lib/sprof/python")}


def truths(run):
    return [json.loads(line) for line in run.stdout.splitlines() if line.startswith('{"')]


def assert_steps_are(truth, steps, basis="optimizer"):
    assert (steps["basis"], steps["count"]) == (basis, truth["count"]), truth
    assert steps["median_s"] == pytest.approx(truth["median_s"], rel=0.03), truth
    assert steps["p99_s"] >= steps["median_s"]


@pytest.fixture(scope="module")
def loops(install, torch_python):
    """An sprof with a recording of four loops, and each loop's truth."""
    directory = install / "step-loops"
    directory.mkdir()
    directory.chmod(0o777)
    user = Sprof(install, directory).unprivileged()
    names = ["epochs", "saving", "gan", "accumulation"]
    run = user.record(torch_python, user.program("step_loops.py"), *names)
    return user, {truth["name"]: truth for truth in truths(run)}


def test_the_hooks_read_every_python_and_counts_survive_a_kill(python_user, python):
    python_user.record(python, python_user.program("torch_outline.py"), status=-signal.SIGKILL)
    steps = python_user.table()["steps"]
    regions = counts(python_user)
    items = {name: count for name, count in regions.items() if "/" not in name and count != 12}

    assert (steps["basis"], steps["count"]) == ("optimizer", 12)
    assert steps["evaluation_s"] >= 0.2
    assert regions["é世🔥"] == regions["é世🔥/inner"] == 12
    assert sum(items.values()) == 2000
    assert 400 < len(items) <= 512


@pytest.mark.parametrize("name", ["epochs", "saving", "gan", "accumulation"])
def test_steps_agree_with_the_scripts_own_timer(loops, name):
    user, truth = loops[0], loops[1][name]

    assert_steps_are(truth, user.table("--pid", truth["pid"])["steps"])


def test_a_block_counts_steps_by_each_basis(user, any_torch_python):
    names = ["gan", *BASES, "streams"]
    command = [any_torch_python, user.program("step_loops.py"), "--blocks", *names]
    env = package(user) | {"PATH": str(user.install / "bin")}
    options = {"cwd": user.directory, "user": user.user, "capture_output": True, "text": True}
    found = truths(subprocess.run(command, env=env, check=True, **options))

    assert len(found) == len(names)
    for truth in found:
        basis = BASES.get(truth["name"], "optimizer")
        assert_steps_are(truth, user.table(truth["name"])["steps"], basis)
    assert user.stacks("labels", "--metric", "wall", "--region", "waiting").seconds > 0.3
    assert "Optimizer" not in user.run("report", "gan", "--by-region").stdout


def test_slow_steps_are_named_and_can_be_chosen(loops):
    user, job = loops[0], ("--pid", loops[1]["saving"]["pid"])
    overview = user.table(*job)
    rows = user.table(*job, "--by-step")["rows"]
    (finding,) = (each for each in overview["findings"] if each["id"] == "slow-steps")

    assert {9, 19, 29, 39} <= set(overview["steps"]["slow"])
    assert "# Saves." in finding["source"]
    assert [row["step"] for row in rows] == list(range(45))
    for row, following in itertools.pairwise(rows):
        assert row["start_s"] + row["wall_s"] == pytest.approx(following["start_s"])
    assert rows[19]["slow"]
    assert rows[19]["wall_s"] > 0.3

    chosen = user.table(*job, "--steps", "17:19", "--by-line", "--metric", "wall")
    wall_s = sum(row["wall_s"] for row in rows[17:20])
    assert chosen["per"]["count"] == 3
    assert chosen["rows"][0]["name"] == finding["where"]
    # A wait's edges are known to about a sampling period each.
    assert chosen["total_s"] == pytest.approx(wall_s, abs=0.06)
    assert "3 steps (17:19)" in user.run("report", *job, "--steps", "17-19").stdout
    assert "LONGEST STEPS" in user.run("report", *job, "--by-step").stdout


def test_phases_and_the_steady_state_filter_every_format(loops):
    user, job = loops[0], ("--pid", loops[1]["epochs"]["pid"], "--metric", "wall")
    overview = user.table(*job)
    phases = {row["name"]: row for row in overview["phases"]}
    evaluation = user.stacks(*job, "--phase", "eval")
    steady = user.stacks(*job, "--phase", "Evaluation", "--steady")
    others = ",".join(phases.keys() - {"evaluation"})

    assert evaluation.seconds == pytest.approx(overview["steps"]["evaluation_s"], abs=0.15)
    assert steady.seconds == pytest.approx(phases["evaluation"]["steady_s"], abs=1e-3)
    assert 0 < steady.seconds < evaluation.seconds
    assert evaluation.seconds + user.stacks(*job, "--phase", others).seconds == pytest.approx(
        user.stacks(*job).seconds, abs=1e-3
    )
    assert phases["evaluation"]["step_s"] == 0
    assert "slow-steps" not in {finding["id"] for finding in overview["findings"]}


def test_steps_and_phases_that_do_not_exist_are_refused(loops):
    def error(*arguments):
        return loops[0].run("report", *arguments, status=1).stderr

    assert "Its steps are 0:44" in error("--steps", "45:50")
    assert "FIRST:LAST" in error("--steps", "a")
    assert "no time in common" in error("--steps", "3", "--to", "1ms")
    for phase in "forwards", "c", "compiling":
        assert ", forward, " in error("--phase", phase, "--folded")


def test_a_job_without_steps_is_told_how_to_count_them(user):
    user.record(SYSTEM_PYTHON, "-c", "sum(range(10**7))")

    assert user.table()["steps"] is None
    assert user.run("report").stdout.count("sprof.step()") == 1
    for arguments in ["--by-step"], ["--steps", "0:1"]:
        assert "sprof.step()" in user.run("report", *arguments, status=1).stderr
    assert user.stacks("--steady").seconds > 0


def test_a_million_steps_are_counted_and_numbered(user):
    job = "import sprof\nfor _ in range(1_000_000): sprof.step()"
    user.record(SYSTEM_PYTHON, "-c", job, env=package(user))
    rows = user.table("--by-step", "--steps", "999990:")["rows"]

    assert user.table()["steps"]["count"] == 1_000_000
    assert [row["step"] for row in rows] == list(range(999_990, 1_000_000))
    assert user.info()["file_bytes"] < 200_000


def test_steps_keep_their_numbers_after_a_delay(user):
    job = "import sprof, time\nfor _ in range(100): time.sleep(0.01); sprof.step()"
    user.record(SYSTEM_PYTHON, "-c", job, options=["--delay", "0.6"], env=package(user))
    numbers = [row["step"] for row in user.table("--by-step")["rows"]]

    assert numbers[0] > 0
    assert numbers == list(range(numbers[0], 100))


@pytest.mark.full
@pytest.mark.parametrize("library", ["transformers", "lightning"])
def test_a_library_that_owns_the_loop(user, libraries_python, library):
    (truth,) = truths(user.record(libraries_python, user.program("trainer_steps.py"), library))
    steps = user.table()["steps"]

    assert_steps_are(truth, steps)
    assert steps["evaluation_s"] > 3 * 5 * 0.03 * 0.9
