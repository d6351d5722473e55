"""Runs Python programs against the stand-in CUDA driver of tests/cuda."""

import json
import re
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

from conftest import TESTS, lacks
from harness import SYSTEM_PYTHON

KERNELS_SOURCE = TESTS / "cuda/kernels.cu"


def standin_folder(sprof):
    folder = Path(sprof.program("cuda"))
    return folder if folder.exists() else lacks("a build with CUPTI's headers")


def found_by_the_build(sprof, name, what):
    note = standin_folder(sprof) / f"{name}.txt"
    return note.read_text() if note.exists() else lacks(what)


def real_cupti(sprof):
    return found_by_the_build(sprof, "real_cupti", "NVIDIA's libcupti")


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
