"""Runs Python programs against the stand-in CUDA driver of tests/cuda."""

import functools
import json
import re
import subprocess
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from conftest import TESTS, lacks
from harness import SYSTEM_PYTHON

KERNELS_SOURCE = TESTS / "cuda/kernels.cu"
TRANSFER_NAMES = {
    "HtoD": "[copy: host to device]",
    "DtoH": "[copy: device to host]",
    "DtoD": "[copy: on the device]",
    "PtoP": "[copy: between devices]",
    "set": "[memory set]",
}
MISSING = re.compile("GPU(?!'s memory)|PC samples|CUPTI")


def standin_folder(sprof):
    folder = Path(sprof.program("cuda"))
    return folder if folder.exists() else lacks("a build with CUPTI's headers")


def found_by_the_build(sprof, name, what):
    note = standin_folder(sprof) / f"{name}.txt"
    return note.read_text() if note.exists() else lacks(what)


@functools.cache
def cupti_version(library):
    """None if the call crashes, as it does in 13.2 with no driver."""
    program = (
        "import ctypes, sys; version = ctypes.c_uint();"
        "ctypes.CDLL(sys.argv[1]).cuptiGetVersion(ctypes.byref(version)); print(version.value)"
    )
    result = subprocess.run([SYSTEM_PYTHON, "-c", program, library], capture_output=True)
    return int(result.stdout) if result.returncode == 0 else None


def real_cupti(sprof):
    library = found_by_the_build(sprof, "real_cupti", "NVIDIA's libcupti")
    return library if cupti_version(library) else lacks("a libcupti that works with no driver")


def nvcc(sprof):
    return found_by_the_build(sprof, "nvcc", "nvcc")


def compile_cubin(sprof, name, *options, source=KERNELS_SOURCE):
    cubin = sprof.directory / f"{name}.cubin"
    subprocess.run([nvcc(sprof), "-cubin", *options, source, "-o", cubin], check=True)
    return cubin


def marked_lines(text):
    """The numbers of the lines that end in a comment `line: NAME`."""
    return {
        match[1]: number
        for number, line in enumerate(text.splitlines(), 1)
        if (match := re.search(r"(?:#|//) line: (\w+)$", line))
    }


@dataclass(frozen=True)
class Instruction:
    function: str
    offset: int
    cupti: str  # FILE:LINE
    frames: list  # FUNCTION@FILE:LINE, outermost first.


def instructions(sprof, cubin, *cupti):
    command = [standin_folder(sprof) / "cubin_lines", cubin, *cupti]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    rows = (line.split("\t") for line in lines)
    return [Instruction(name, int(offset), line, frames) for name, offset, line, *frames in rows]


def write_job(sprof, program):
    """The command and environment that run `program`, which finds Cuda imported."""
    path = sprof.directory / "job.py"
    path.write_text("import os, sys, time\nfrom standin import *\n" + textwrap.dedent(program))
    return [SYSTEM_PYTHON, path], {"PYTHONPATH": str(standin_folder(sprof))}


def truths(output):
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


@dataclass(frozen=True)
class Recorded:
    """A job on the stand-in: what it did, and what sprof made of it."""

    truths: list  # One for each process.
    stdout: str
    stderr: str
    table: dict  # --by-kernel

    @property
    def truth(self):
        [only] = self.truths
        return only

    @property
    def counts(self):
        return Counter(self.truth["counts"])

    @property
    def rows(self):
        return {row["name"]: row for row in self.table["rows"]}

    @property
    def samples(self):
        return [each for truth in self.truths for d in truth["devices"] for each in d["samples"]]

    def true_totals(self, prefix=""):
        """Calls and nanoseconds by name. With "delivered_", of valid records only."""
        calls, ns = Counter(), Counter()
        for device in (device for truth in self.truths for device in truth["devices"]):
            transfers = {TRANSFER_NAMES[name]: each for name, each in device["transfers"].items()}
            for name, totals in (device["kernels"] | transfers).items():
                calls[name] += totals[f"{prefix}calls"]
                ns[name] += totals[f"{prefix}ns"]
        return {name: (calls[name], ns[name]) for name in calls if calls[name]}

    def totals(self):
        timed = (row for row in self.table["rows"] if row["calls"])
        return {row["name"]: (row["calls"], to_ns(row["duration_s"])) for row in timed}

    def assert_exact(self):
        assert self.totals() == self.true_totals() != {}, (self.totals(), self.true_totals())

    def assert_samples_exact(self):
        true = Counter()
        for each in self.samples:
            true[each["function"]] += each["count"]
        sampled = {n: row["pc_samples"] for n, row in self.rows.items() if row["pc_samples"]}
        in_functions = {n: count for n, count in sampled.items() if "PC samples" not in n}
        assert in_functions == true != {}, (sampled, true)

    def assert_says(self, words):
        """Both at once and in the report."""
        assert words in self.stderr, self.stderr
        assert any(words in warning for warning in self.table["warnings"]), self.table["warnings"]

    def assert_times_add_up(self):
        for device in self.table["devices"]:
            parts = (to_ns(device[f"{part}_s"]) for part in ("busy", "idle", "unseen"))
            assert sum(parts) == to_ns(device["wall_s"]), device

    def assert_nothing_missing(self):
        assert {device["unseen_s"] for device in self.table["devices"]} <= {0}, self.table[
            "devices"
        ]
        assert [each for each in self.table["warnings"] if MISSING.search(each)] == [], self.stderr


def to_ns(seconds):
    return round(seconds * 1e9)


def line_of(program, mark):
    """The pattern for a marked line of a job. Two lines come before each program."""
    return rf"job\.py:{marked_lines(program)[mark] + 2}\)"


def record(sprof, program, *options, status=0, **variables):
    """Records as an unprivileged user, and fails for any misuse of CUDA or CUPTI."""
    command, environment = write_job(sprof, program)
    user = sprof.unprivileged()
    result = user.record(*command, options=options, env=environment | variables, status=status)
    assert "stand-in violation" not in result.stderr, result.stderr
    table = user.table("--by-kernel", "--full-names")
    return Recorded(truths(result.stdout), result.stdout, result.stderr, table)


JOB_START = """
    cuda = Cuda(**{})
    kernel = cuda.kernel("work")

    def work(launches=50, ns=200_000):
        cuda.launch_many([kernel], launches, ns)
        cuda.synchronize()

    def work_until(count, more=1):
        '''Until the stand-in has counted that many more of something.'''
        goal = cuda.truth()["counts"].get(count, 0) + more
        deadline = time.monotonic() + 60
        while cuda.truth()["counts"].get(count, 0) < goal:
            assert time.monotonic() < deadline
            work()
            time.sleep(0.02)
"""


def job_with(*statements, **settings):
    return JOB_START.format(settings) + "".join(
        f"    {each}\n" for each in statements or ["work()"]
    )


def record_pcs(sprof, program, *options, **keywords):
    return record(sprof, program, "--gpu", "pc", *options, **keywords)
