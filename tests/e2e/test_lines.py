"""The right line, also under CPython's JIT and in a very long code object."""

import os
import subprocess
from pathlib import Path

import pytest
from attach_harness import running
from conftest import lacks
from gpu_harness import marked_lines
from harness import share_tolerance

JIT = {"PYTHON_JIT": "1"}
# Before 3.14 nothing says whether the JIT is on, but its traces can be asked for.
HAS_JIT = """
import _opcode
def loop():
    for _ in range(10**5): pass
loop()
for offset in range(0, len(loop.__code__.co_code), 2):
    try: print(len(_opcode.get_executor(loop.__code__, offset).get_jit_code()))
    except Exception: pass
"""


@pytest.fixture(scope="module")
def jit_pythons():
    def has_jit(python):
        return subprocess.check_output([python, "-c", HAS_JIT], env=JIT) != b""

    pythons = filter(None, os.environ.get("SPROF_TEST_PYTHONS", "").split(":"))
    return list(filter(has_jit, pythons)) or lacks("a Python with a JIT: run scripts/test --full")


def assert_arithmetic_is_hottest(sprof, python):
    line = marked_lines(Path(sprof.program("hot_lines.py")).read_text())["after_arithmetic"] - 1
    stacks = sprof.stacks().having(r";arithmetic \(")
    samples = min(sprof.info()["samples"], 250 * stacks.seconds)
    in_heavy = stacks.having(r";heavy \(")
    share = in_heavy.having(rf"hot_lines\.py:{line}\)").seconds / in_heavy.seconds

    # It has 15 of heavy's 17 operations. Entering and leaving take about as long as four.
    assert share > 0.7 - share_tolerance(0.7, samples / 2), python
    assert in_heavy.seconds > stacks.seconds / 2, python
    assert stacks.having(r"\[JIT code\]").seconds > 0, python
    assert not stacks.lacking(r"^<module> [^;]*;arithmetic "), python


@pytest.mark.full
def test_time_in_jitted_code_goes_to_its_line(user, jit_pythons):
    for python in jit_pythons:
        script = user.program("hot_lines.py")
        user.record(python, script, "arithmetic", 2, options=("-F", 499), env=JIT)
        assert_arithmetic_is_hottest(user, python)


@pytest.mark.full
def test_so_it_does_when_attached(tracer, jit_pythons):
    for python in jit_pythons:
        command = ["env", "PYTHON_JIT=1", python, tracer.program("hot_lines.py"), "arithmetic", "2"]
        with running(tracer, *command) as job:
            job.stdout.readline()
            tracer.run("record", "-F", 249, "-p", job.pid)
        assert_arithmetic_is_hottest(tracer, python)


def test_the_end_of_a_very_long_module_has_its_line(python_user, python):
    python_user.record(python, python_user.program("hot_lines.py"), "long_module", 60_000)
    spinning = python_user.stacks().having(r"long_module\.py:.*;builtins?[._]sum")

    assert spinning.seconds > 0.1
    assert not spinning.lacking(r"long_module\.py:60002\)")
