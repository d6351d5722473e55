"""Functions that share a name, and the names of Python's threads."""

import json
import re
from pathlib import Path

from attach_harness import running
from gpu_harness import marked_lines
from harness import SYSTEM_PYTHON, share_tolerance

FEEDER = "feeder of more than fifteen bytes, größer"


def test_functions_with_one_name_are_kept_apart(python_user, python):
    script = python_user.program("namesakes.py")
    python_user.record(python, script, "functions", options=("-F", 499))
    lines = marked_lines(Path(script).read_text())
    rows = python_user.rows("--by-symbol")

    def seconds(ending):
        [found] = [row["total_s"] for name, row in rows.items() if name.endswith(ending)]
        return found

    for pair in [
        [f"<lambda> [line {lines[mark]}]" for mark in ("sum_lambda", "max_lambda")],
        [f"<lambda> [line {lines['two_lambdas']} #{number}]" for number in (1, 2)],
        [f"_ [line {lines[mark]}]" for mark in ("handle_int", "handle_str")],
        ["<lambda> [line 1 #1]", "<lambda> [line 1 #2]"],
        ["__init__ [Big]", "__init__ [Small]"],
    ]:
        slow, quick = map(seconds, pair)
        assert abs(slow / (slow + quick) - 0.75) < share_tolerance(0.75, 250 * (slow + quick)), pair
    assert "repeat" in rows
    name = f"_ [line {lines['handle_str']}]"
    assert python_user.table("--by-symbol", "--focus", name)["total_s"] == rows[name]["total_s"]


def test_a_comparison_follows_namesakes_that_have_moved(user):
    text = Path(user.program("namesakes.py")).read_text()
    for run, contents in [("before", text), ("after", "\n" * 5 + text)]:
        (user.directory / "job.py").write_text(contents)
        user.record(SYSTEM_PYTHON, "job.py", "functions", options=("-F", 249, "-o", run))
    rows = json.loads(user.run("diff", "before", "after", "--format", "json").stdout)["rows"]
    namesakes = [row for row in rows if re.match(r"(_|<lambda>|.*__init__) \[.*\]$", row["name"])]
    ours = [row for row in namesakes if row["total_before_s"] + row["total_after_s"] > 0.08]

    assert len(ours) == 10
    for row in ours:
        assert min(row["total_before_s"], row["total_after_s"]) > 0, row
        assert not row["total_significant"], row


def thread_rows(sprof, *filters):
    rows = sprof.table("--by-thread", "--metric", "wall", *filters)["rows"]
    return {row["thread"]: row for row in rows if not row["main"]}


def test_threads_have_their_python_names(python_user, python):
    python_user.record(python, python_user.program("namesakes.py"), "threads", options=("-F", 249))
    names = {"collate", FEEDER, "renamed", "sleeper (idle)", "decode_0"}
    names |= {"Thread-1", "by-the-kernel"}

    assert set(thread_rows(python_user)) == names
    assert set(thread_rows(python_user, "--thread", "^coll|größer")) == {"collate", FEEDER}
    assert set(thread_rows(python_user, "--thread", "sleeper (idle)")) == {"sleeper (idle)"}
    assert not python_user.stacks("--thread", "größer").having(";spin ").lacking("run [^;]*;spin ")


def test_a_thread_that_is_never_sampled_has_its_name(python_user, python):
    python_user.record(python, python_user.program("namesakes.py"), "brief_threads")
    names = thread_rows(python_user)

    assert names
    assert [name for name in names if not re.fullmatch(r"brief-\d+", name)] == []


def test_attaching_and_dumping_find_the_names(python_user, tracer, python):
    sprof = tracer if python_user.user is not None else python_user
    with running(sprof, python, sprof.program("namesakes.py"), "lasting_threads") as job:
        job.stdout.readline()
        sprof.run("record", "-p", job.pid, "--duration", "500ms")
        dump = sprof.run("dump", "-p", job.pid).stdout

    assert set(thread_rows(sprof)) == {"collate", "sleeper"}
    assert "(sleeper; pid" in dump
