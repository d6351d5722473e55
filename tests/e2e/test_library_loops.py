"""Jobs whose loop belongs to a library, as with Hugging Face's Trainer."""

import pytest
from harness import SYSTEM_PYTHON, Sprof, share_tolerance


@pytest.fixture(scope="module")
def runs(install):
    directory = install / "library-loops"
    directory.mkdir()
    sprof = Sprof(install, directory)
    for name in ("count", "plain"):
        command = [SYSTEM_PYTHON, sprof.program("library_loop.py"), name]
        env = {"PYTHONPATH": str(install / "lib/sprof/python")}
        sprof.record(*command, options=["-F", 249, "-o", name], env=env)
    return sprof


def test_the_overview_looks_inside_the_call(runs):
    rows = runs.table("plain")["library-lines"]
    training, evaluating = (row["self_cpu_s"] for row in rows[:2])

    assert [(row["function"], row["line"]) for row in rows[:2]] == [("loop", 10), ("loop", 11)]
    assert training / (training + evaluating) == pytest.approx(0.75, abs=share_tolerance(0.75, 200))
    assert "loop (trainer.py:11)" in runs.run("report", "plain").stdout


@pytest.mark.parametrize("arguments", [["count"], ["plain", "--per", 20]], ids=["counted", "given"])
def test_times_per_step_leave_out_start_up(runs, arguments):
    lines = runs.table(*arguments, "--by-symbol")
    rows = {row["name"]: row for row in lines["rows"]}

    assert rows["prepare"]["total_s"] > 0
    assert rows["loop"]["total_ms_per"] == pytest.approx(40, abs=40 * share_tolerance(0.5, 200))
    assert lines["per_span"]["count"] == (19 if arguments == ["count"] else 20)
    assert rows["prepare"]["total_ms_per"] == 0
    assert "leave out start-up" in runs.run("report", *arguments, "--by-line").stdout


def test_a_forked_workers_wait_is_not_laid_to_the_line_that_forked(runs):
    by_line = ("report", "plain", "--by-line", "--metric", "wall")

    assert "serve (" in runs.run(*by_line, "--thread", "all").stdout
    assert "serve (" not in runs.run(*by_line).stdout
    assert "sat idle" in runs.run("report", "plain", "--source", "^main$").stdout
