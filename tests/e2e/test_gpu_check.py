"""scripts/gpu-check and its bundle, as far as they go with no GPU."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUILD, TESTS, lacks
from gpu_harness import nvcc, standin_folder
from harness import SYSTEM_PYTHON, wait_until

SCRIPTS = TESTS.parent / "scripts"
sys.path.insert(0, str(SCRIPTS))

from gpu_check.checks import all_checks, line_pattern  # noqa: E402
from gpu_check.plan import plan  # noqa: E402
from gpu_check.profile import Kernel, Profile  # noqa: E402
from gpu_check.runner import Outcome, execute  # noqa: E402
from gpu_check.tables import summarize  # noqa: E402


def run_check(script, folder, *arguments, **variables):
    environment = {"PATH": "/usr/bin:/bin", "PYTHON": SYSTEM_PYTHON} | variables
    command = [script, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def verdicts(text):
    rows = (line.strip("|").split("|") for line in text.splitlines() if re.match(r"\| \d", line))
    return {what.strip(): (verdict.strip(), detail.strip()) for _, what, verdict, detail in rows}


def test_with_no_gpu_it_says_so(sprof):
    options = ("--sprof", sprof.path)
    result = run_check(SCRIPTS / "gpu-check", sprof.directory, *options, CUDA_VISIBLE_DEVICES="")

    assert result.returncode == 2
    assert result.stderr.startswith("gpu-check: found no usable NVIDIA GPU; run this where")
    assert list(sprof.directory.iterdir()) == []


def test_the_bundle_runs_elsewhere_on_the_stand_in(sprof):
    standin, compiler = standin_folder(sprof), Path(nvcc(sprof))
    if not shutil.which("patchelf"):
        lacks("patchelf")
    archive, elsewhere = sprof.directory / "bundle.tar.gz", sprof.directory / "elsewhere"
    environment = os.environ | {"SPROF_BUILD": str(BUILD)}
    subprocess.run([SCRIPTS / "gpu-bundle", archive], check=True, env=environment)
    shutil.unpack_archive(archive, elsewhere)
    bundle = elsewhere / "sprof-gpu-check"

    needed = subprocess.check_output(["ldd", bundle / "build/bin/sprof"], text=True)
    in_job = subprocess.check_output(["ldd", *(bundle / "build/lib/sprof").glob("*.so")], text=True)
    from_the_system = set(re.findall(rf"lib([\w+]+)\.so\S* => (?!{bundle})", needed + in_job))
    assert from_the_system <= {"c", "m", "dl", "pthread", "stdc++", "gcc_s"}

    result = run_check(
        bundle / "scripts/gpu-check",
        sprof.directory,
        *("--seconds=0.1", "--soak=0.5", "compute", "graph", "twins", "soak", "triton"),
        PATH=f"{compiler.parent}:/usr/bin:/bin",
        LD_LIBRARY_PATH=str(standin),
        SPROF_CUPTI=str(standin / "libcupti.so.13"),
        CUDA_VISIBLE_DEVICES="",
    )

    found = verdicts(result.stdout)
    assert "Stand-in GPU" in result.stdout, result.stderr
    for what in [
        "compute, time: kernel times",
        "compute, auto: kernel times and PC samples",
        "graph, pc: kernel times and PC samples",
        "graph, time: the replay has the time",
        "with no permission, times stay and a note says why",
    ]:
        assert found[what][0] == "pass", (what, found[what])
    assert found["compute (GPU-bound): pc alone, against off"][0] == "measured"
    assert found["triton, pc: its hot line"][0] == "not run"
    # The stand-in spreads its samples over all instructions: the lines are found, and not hot.
    verdict, detail = found["compute, pc: two lines share 3 to 1"]
    assert (verdict, result.returncode) == ("FAIL", 1)
    assert re.fullmatch(r"[1-9]\d*% for 75%, [1-9]\d*% for 25%", detail)
    _, detail = found["cubinCrc carries sprof's hash: twin cubins keep their lines"]
    assert re.fullmatch(r"[1-9]\d*% for 50%, [1-9]\d*% for 50%", detail)
    results = sprof.directory / "gpu-check-results"
    assert verdicts((results / "results.md").read_text()) == found
    shutil.unpack_archive(results / "details.tar.gz", results)
    assert "compute_bound" in sprof.rows(results / "details/compute.auto.data", "--by-kernel")


def test_every_check_has_its_runs():
    planned = [run.name for run in plan(seconds=2, soak_seconds=30)]

    assert len(set(planned)) == len(planned)
    assert {name for check in all_checks() for name in check.runs} <= set(planned)


def compute_run(loop_s=2.0, busy_s=2.0, calls=2001, samples=1000, major=0.75):
    lines = {
        mark: re.sub(r"\\", "", line_pattern("kernels.cu", mark)) for mark in ("major", "minor")
    }
    stacks = {
        f"main;compute_bound;compute_bound ({lines[mark]}": int(share * 1e6)
        for mark, share in [("major", major), ("minor", 1 - major)]
    }
    printed = {"loop_s": loop_s, "calls": {"compute_bound": 2001}, "gpu_mib": 600}
    profile = Profile({"compute_bound": Kernel(busy_s, calls, samples)}, stacks)
    return Outcome(printed=printed, profile=profile)


@pytest.mark.parametrize(
    ("change", "failing"),
    [
        ({}, None),
        ({"calls": 2000}, "kernel times and PC samples"),
        ({"samples": 0}, "kernel times and PC samples"),
        ({"busy_s": 1.9}, "auto: busy within 3%"),
        ({"loop_s": 2.05}, "auto: at most 2% slower"),
        ({"major": 0.5}, "two lines share 3 to 1"),
    ],
    ids=str,
)
def test_each_shortfall_fails_its_own_check(change, failing):
    outcomes = {"compute.alone": compute_run(), "compute.off": compute_run()}
    outcomes |= dict.fromkeys(["compute.auto", "compute.pc"], compute_run(**change))

    text, passed = summarize("A machine", outcomes)

    failed = [what for what, (verdict, _) in verdicts(text).items() if verdict == "FAIL"]
    assert passed == (failing is None) == (failed == [])
    assert all(failing in what for what in failed)


def test_nothing_run_is_no_pass():
    assert not summarize("A machine", {})[1]


def test_a_hung_run_is_ended_with_its_children(tmp_path):
    log = tmp_path / "log"

    outcome = execute(["sh", "-c", "sleep 600 & echo $!; wait"], log, timeout_s=1)

    status = Path(f"/proc/{log.read_text().splitlines()[1]}/stat")
    wait_until(lambda: not status.exists() or " Z " in status.read_text())
    assert outcome.failure == "timed out after 1 s"
    assert summarize("A machine", {"compute.pc": outcome})[0].count("compute.pc: timed out") > 0
