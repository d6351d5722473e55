"""Times per step, and comparing runs."""

import json

import pytest
from harness import SYSTEM_PYTHON, Sprof, share_tolerance


@pytest.fixture(scope="module")
def runs(install):
    """The second has half the steps, and its update takes three times as long."""
    directory = install / "runs"
    directory.mkdir()
    sprof = Sprof(install, directory)
    for name, steps, ms in [("before", 60, 10), ("after", 30, 30)]:
        command = [SYSTEM_PYTHON, sprof.program("steps.py"), steps, ms]
        env = {"PYTHONPATH": str(install / "lib/sprof/python")}
        sprof.record(*command, options=["-F", 249, "-o", name], env=env)
    return sprof


def diff(sprof, *arguments):
    result = json.loads(sprof.run("diff", *arguments, "--format", "json").stdout)
    return result, {row["name"]: row for row in result["rows"]}


def test_regions_show_their_time_for_each_entry(runs):
    table = runs.table("after", "--by-region")
    rows = {row["name"]: row for row in table["rows"]}

    assert table["per"] == {"count": 30, "unit": "step"}
    assert sum(row["self_s"] for row in rows.values()) == pytest.approx(table["total_s"])
    assert (rows["train"]["entries"], rows["train/load"]["depth"]) == (30, 1)
    assert rows["train/load"]["ms_per_entry"] == pytest.approx(
        10, abs=40 * share_tolerance(0.25, 300)
    )
    assert runs.table("after", "--by-line", "--region", "load")["per"]["unit"] == "entry"
    assert "SELF/step" in runs.run("report", "after", "--by-line").stdout
    assert runs.table("after")["steady_state"]["basis"] == "first-step"


def test_runs_are_compared_by_the_step(runs):
    result, rows = diff(runs, "before", "after")

    assert result["per"] == "step"
    assert rows["update"]["total_significant"]
    assert abs(rows["update"]["total_change_s"] - 0.02) < 2 * rows["update"]["total_noise_s"]
    assert abs(rows["load"]["total_change_s"]) < 2 * rows["load"]["total_noise_s"]
    assert "_find_and_load" not in rows
    given = diff(runs, "before", "after", "--per", "60,30")[1]
    assert given["update"]["total_after_s"] == pytest.approx(
        rows["update"]["total_after_s"], rel=0.1
    )
    assert diff(runs, "before", "after", "--per", 1)[1]["load"]["total_change_s"] < 0


@pytest.mark.parametrize(
    "view", ["line", "library", "thread", "process", "op", "module", "region", "rank"]
)
def test_a_run_does_not_differ_from_itself(runs, view):
    result, rows = diff(runs, "before", "before", f"--by-{view}")

    assert sum(row["after_s"] for row in result["rows"]) == pytest.approx(result["after_s"])
    assert {row["change_s"] for row in rows.values()} == {0}


def test_a_region_is_judged_by_the_entry(runs):
    result = diff(runs, "before", "after", "--region", "load")[0]

    assert (result["verdict"]["per"], result["verdict"]["filtered"]) == ("entry", True)
    assert 0 < result["verdict"]["after_s"] < result["step"]["after_s"]
    assert (result["step"]["before_basis"], result["step"]["after_basis"]) == ("sprof.step",) * 2


def test_threads_are_matched_whatever_their_ids(runs):
    [row] = diff(runs, "before", "after", "--by-thread")[1].values()

    assert 0 < row["before_s"] < row["after_s"]


def test_the_threshold_goes_by_a_metric_that_is_named(runs):
    by_cpu = ("--metric", "cpu", "--threshold")
    assert "grew by" in runs.run("diff", "before", "after", *by_cpu, "20%", status=1).stderr
    runs.run("diff", "before", "after", *by_cpu, "300")
    runs.run("diff", "after", "before", *by_cpu, "20%")


def test_a_threshold_that_cannot_be_checked_is_an_error(runs):
    assert "like 5%" in runs.run("diff", "before", "after", "--threshold", "a", status=2).stderr
    runs.run("diff", "before", "after", "--threshold", 5, "--focus", "renamed", status=2)
    assert "missing" in runs.run("diff", "before", "missing", status=2).stderr


def test_folded_stacks_have_both_counts(runs):
    options = ("--folded", "--unit", "us", "--per", "60,30")
    lines = runs.run("diff", "before", "after", *options).stdout.splitlines()
    before, after = (sum(int(line.split()[at]) for line in lines) / 1e6 for at in (-2, -1))

    assert after == pytest.approx(runs.table("after", "--by-line")["total_s"], abs=1e-5)
    assert before == pytest.approx(runs.table("before", "--by-line")["total_s"] / 2, abs=1e-5)


LOOP = """\
import time, sprof
def fetch(): time.sleep(0.01)
def fit(): time.sleep({fit})
def plot(): time.sleep(0.01)
def audit(): time.sleep(0.01)
def moves():
    time.sleep(0.01)
for _ in range(12):
{body}
    moves()
    sprof.step()
"""


@pytest.mark.parametrize("old_text", ["kept", "edited in place"])
def test_lines_are_followed_through_an_edit(user, old_text):
    before = LOOP.format(fit=0.01, body="    fetch()\n    fit()\n    plot()")
    after = "\n" + LOOP.format(fit=0.11, body="    fetch()\n    pass\n    audit()\n    fit()")
    for name, text in [("before", before), ("after", after)]:
        script = f"{name}.py" if old_text == "kept" else "job.py"
        (user.directory / script).write_text(text)
        env = {"PYTHONPATH": str(user.install / "lib/sprof/python")}
        user.record(SYSTEM_PYTHON, script, options=["-F", 499, "-o", name], env=env)
    result, rows = diff(user, "before", "after", "--by-line", "--metric", "wall")
    pairs = {(row["before_line"], row["after_line"]) for row in result["lines"]}

    assert pairs >= {(7, 8), (9, 10), (10, 13), (11, None), (None, 12), (12, 14)}
    assert (result["lines"][0]["before_line"], result["lines"][0]["after_line"]) == (3, 4)
    assert result["lines"][0]["source"] == "def fit(): time.sleep(0.11)"
    [call] = [row for name, row in rows.items() if name.endswith(f"{script}:13)")]
    assert 0 < call["total_before_s"] < call["total_after_s"]
    assert result["step"]["before_s"] >= 0.04
    assert result["step"]["after_s"] >= 0.14
    low, high = result["step"]["interval_s"]
    assert low <= result["step"]["after_s"] - result["step"]["before_s"] <= high

    # These steps use next to no CPU time, so only their wall time can fail.
    slower = user.run("diff", "before", "after", "--threshold", "20%", status=1)
    assert slower.stdout.startswith("Slower: a step took")
    assert ".py:4, was 3)" in slower.stdout
    assert "the time of a step grew by" in slower.stderr
    assert user.run("diff", "after", "before", "--threshold", 0).stdout.startswith("Faster")
