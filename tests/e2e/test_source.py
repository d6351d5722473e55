"""--source: Python, C++ and CUDA lines with their times, from files as people save them."""

import os
import re
import subprocess

import pytest
from attach_harness import running
from export_harness import KERNEL_LINES, gpu_recording
from gpu_harness import marked_lines
from harness import SYSTEM_PYTHON, share_tolerance

PROGRAM = """\
import time

def spin(seconds):
    rounds = int(seconds * 10_000)
    for _ in range(rounds): sum(range(9999))  # line: spin

def work():
\tspin(0.3)  # café # line: heavy
\tspin(0.1)  # line: light
\ttime.sleep(0.2)  # line: nap

work()
"""

LIBRARY = """\
volatile double sink;

static inline __attribute__((always_inline)) void churn(long count) {
  for (long i = 0; i < count; ++i) sink = sink * 0.5 + 1;  // line: loop
}

extern "C" void crunch(long count) {
  churn(3 * count);  // line: heavy
  churn(count);      // line: light
}
"""


def write_old(path, contents):
    path.write_bytes(contents)
    os.utime(path, (1e9, 1e9))
    return path


def record_program(sprof, contents):
    path = write_old(sprof.directory / "train.py", contents)
    sprof.record(SYSTEM_PYTHON, "train.py", options=("-F", 249))
    return path


def rows_by_line(sprof, *arguments):
    return {row["line"]: row for row in sprof.table(*arguments)["rows"]}


def test_python_lines_have_their_times_and_text(sprof):
    record_program(sprof, PROGRAM.encode())
    lines = marked_lines(PROGRAM)
    rows = rows_by_line(sprof, "--source", "^work$")
    by_line = rows_by_line(sprof, "--by-line", "--focus", "^spin$")

    assert {row["function"] for row in rows.values()} == {"work"}
    heavy, light = (rows[lines[mark]] for mark in ("heavy", "light"))
    assert (
        heavy["total_s"] == by_line[lines["heavy"]]["total_s"] > light["total_s"] > heavy["self_s"]
    )
    spin = rows_by_line(sprof, "--source", r"train\.py")[lines["spin"]]
    assert spin["self_s"] == by_line[lines["spin"]]["self_s"] > heavy["total_s"]
    waits = rows_by_line(sprof, "--source", "work", "--metric", "wall", "--ignore", "spin")
    assert max(waits.values(), key=lambda row: row["self_s"])["line"] == lines["nap"]

    text = sprof.run("report", "--source", "^work$").stdout
    assert re.search(r"^ +7  def work\(\):\n.*\d\.\d\ds +[\d.]+% .* 8 {10}spin\(0\.3\)", text, re.M)
    assert "This file" not in text
    assert "smaller line" in sprof.run("report", "--source", "train.py", "--limit", 1).stdout
    narrow = sprof.run("report", "--source", "train.py", env={"COLUMNS": "50"}).stdout
    assert max(map(len, narrow.splitlines())) <= 50


@pytest.mark.parametrize(
    "contents",
    [
        ("\n" + PROGRAM).replace("\n", "\r\n").encode(),
        ("\n" + PROGRAM).encode("utf-8-sig"),
        ("# -*- coding: latin-1 -*-\n" + PROGRAM).encode("latin-1"),
    ],
    ids=["crlf", "bom", "latin-1"],
)
def test_a_file_shows_as_python_read_it(sprof, contents):
    record_program(sprof, contents)
    heavy = max(sprof.table("--source", "^work$")["rows"], key=lambda row: row["total_s"])

    assert heavy["text"] == "spin(0.3)  # café # line: heavy"
    for view in ["--source", "train.py"], ["--by-line"]:
        text = sprof.run("report", *view).stdout
        assert "café" in text
        assert not re.search("[\ufeff\ufffd]", text)


def test_a_changed_or_missing_file_is_flagged_and_keeps_its_times(sprof):
    path = record_program(sprof, PROGRAM.encode())
    times = [row["total_s"] for row in sprof.table("--source", "work")["rows"]]

    def assert_flagged(words):
        rows = sprof.table("--source", "work")["rows"]
        assert words in " ".join(sprof.run("report", "--source", "work").stdout.split())
        assert [row["total_s"] for row in rows if words in row["doubt"]] == times != []

    path.write_text("# A new first line.\n" + PROGRAM)
    os.utime(path, (4e9, 4e9))
    assert_flagged("has changed since the recording")
    write_old(path, b"# An older and shorter version.\n")
    assert_flagged("has changed since the recording")
    path.unlink()
    assert_flagged("cannot be read here")


def texts_of_spin(sprof):
    """Those of its hottest line, in the annotated source and beside its row."""
    hottest = max(sprof.table("--source", "^spin$")["rows"], key=lambda row: row["total_s"])
    return hottest["text"], sprof.run("report", "--by-line").stdout


def test_text_shows_only_if_it_is_what_ran_whatever_its_date(user):
    path = record_program(user, PROGRAM.encode())

    write_old(path, PROGRAM.replace("sum(range(9999))", "max(range(9999))").encode())
    text, by_line = texts_of_spin(user)
    assert text == ""
    assert "range(9999)" not in by_line + user.run("report", "--format", "html").stdout

    # As in a fresh checkout.
    path.write_text(PROGRAM)
    os.utime(path, (4e9, 4e9))
    text, by_line = texts_of_spin(user)
    assert "sum(range(9999))" in text
    assert "sum(range(9999))" in by_line
    assert "This file" not in user.run("report", "--source", "^spin$").stdout


@pytest.mark.parametrize("leaves", [False, True], ids=["stays", "leaves"])
def test_a_relative_name_means_the_file_that_was_loaded(python_user, python, leaves):
    (python_user.directory / "stage").mkdir()
    program = PROGRAM + "import os; os.chdir('..'); spin(0.1)\n" * leaves
    write_old(python_user.directory / "stage/task.py", program.encode())
    write_old(python_user.directory / "task.py", b"unrelated = 1\n" * 20)
    python_user.record(
        python, "-c", "import os, runpy; os.chdir('stage'); runpy.run_path('task.py')"
    )
    text, by_line = texts_of_spin(python_user)

    assert "sum(range(9999))" in text
    assert "sum(range(9999))" in by_line
    assert "unrelated" not in by_line


def test_a_file_that_was_edited_before_attaching_has_no_text(tracer):
    program = "print(flush=True)\n" + PROGRAM.replace("spin(0.3)", "spin(600)")
    path = write_old(tracer.directory / "train.py", program.encode())
    with running(tracer, SYSTEM_PYTHON, path) as job:
        job.stdout.readline()
        write_old(path, b"unrelated = 1\n" * 20)
        tracer.run("record", "-p", job.pid, "--duration", "300ms")
    text, by_line = texts_of_spin(tracer)

    assert text == ""
    assert "unrelated" not in by_line


def record_library(sprof, *flags):
    write_old(sprof.directory / "crunch.cpp", LIBRARY.encode())
    compiler = ["g++", "-O2", *flags, "-shared", "-fPIC", "-Wl,--build-id", "crunch.cpp"]
    subprocess.run([*compiler, "-o", "libcrunch.so"], cwd=sprof.directory, check=True)
    program = (
        "import ctypes; library = ctypes.CDLL('./libcrunch.so')\n"
        "for _ in range(1000): library.crunch(ctypes.c_long(10**5))"
    )
    sprof.record(SYSTEM_PYTHON, "-c", program, options=("-F", 249))


def test_cpp_under_python_is_annotated_through_inlined_calls(sprof):
    record_library(sprof, "-g")
    lines = marked_lines(LIBRARY)
    rows = rows_by_line(sprof, "--source", r"crunch\.cpp")
    heavy, light, loop = (rows[lines[mark]] for mark in ("heavy", "light", "loop"))
    share = heavy["total_s"] / (heavy["total_s"] + light["total_s"])

    assert abs(share - 0.75) < share_tolerance(0.75, 249 * loop["total_s"])
    assert loop["function"] == "churn"
    assert loop["self_s"] == pytest.approx(heavy["total_s"] + light["total_s"], rel=0.1)
    assert heavy["doubt"] == ""
    assert "churn(3 * count);" in sprof.run("report", "--source", "^crunch$").stdout
    os.utime(sprof.directory / "libcrunch.so", (1, 1))
    assert "since libcrunch.so was built" in sprof.run("report", "--source", "^churn$").stdout


def test_a_pattern_without_lines_says_why(sprof):
    record_library(sprof)

    assert "compiled with -g" in sprof.run("report", "--source", "^crunch$").stderr
    assert "matches no function or file" in sprof.run("report", "--source", "no_such").stderr
    assert "filters" in sprof.run("report", "--source", "<module>", "--hide", "module").stderr
    assert "not a regular expression" in sprof.run("report", "--source", "(", status=1).stderr


def test_a_kernels_lines_have_gpu_time_and_stall_reasons(sprof, install):
    recording = gpu_recording(install)
    table = sprof.table(recording, "--source", "^scale$")
    rows = {row["line"]: row for row in table["rows"]}
    load, store = (rows[KERNEL_LINES[mark]] for mark in ("load", "store"))

    assert table["metric"] == "gpu"
    assert (load["self_s"], store["self_s"]) == pytest.approx((0.14, 0.06), abs=1e-3)
    assert load["stalls"] == "86% global memory; 14% executing"
    assert re.search(
        r"value = values\[i\];.*\n +\^ 86% global memory",
        sprof.run("report", recording, "--source", "kernels.cu").stdout,
    )
    assert "--gpu pc" in sprof.run("report", recording, "--source", "gemm").stderr
    launches = sprof.table(recording, "--source", "^train$", "--metric", "gpu")["rows"]
    assert [row["total_s"] for row in launches] == pytest.approx([0.2, 0.1])
