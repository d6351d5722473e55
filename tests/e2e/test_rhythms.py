"""That no rhythm of a job falls into step with its sampling."""

import json
import subprocess

import pytest
from harness import SYSTEM_PYTHON, assert_shares, share_tolerance

pytestmark = pytest.mark.full

RATE = 249


def assert_true_shares(sprof, printed):
    truth = json.loads(printed)["cpu_s"]
    assert_shares(sprof.stacks(), truth, RATE * sum(truth.values()))


@pytest.mark.parametrize("refused", [False, True], ids=["default", "perf-refused"])
@pytest.mark.parametrize("frames", ["8", "4 --busy", "8 --system"])
def test_a_paced_loop_has_true_shares(user, refused, frames):
    sprof = user.refusing("perf") if refused else user
    period, *options = frames.split()
    run = sprof.record(
        SYSTEM_PYTHON, sprof.workload("paced"), period, 4, *options, options=("-F", RATE)
    )

    assert_true_shares(sprof, run.stdout)


def test_a_paced_loop_has_true_shares_when_attached(tracer):
    command = [SYSTEM_PYTHON, tracer.workload("paced"), "4", "4", "--after-input"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(command, user=tracer.user, group=tracer.user, **pipes) as job,
        tracer.start("record", "-F", RATE, "-p", job.pid) as recorder,
    ):
        assert "attached" in recorder.stderr.readline()
        printed = job.communicate("\n")[0]

    assert_true_shares(tracer, printed)


def test_a_loop_as_long_as_the_period_has_true_shares(perf):
    run = perf.record(SYSTEM_PYTHON, perf.workload("paced"), 2, 4, "--busy", options=("-F", 500))
    truth = json.loads(run.stdout)["cpu_s"]

    # A period lasts for a dozen samples, which a rhythm may make alike.
    assert_shares(perf.stacks(), truth, 500 * sum(truth.values()) / 2)
    assert perf.stacks().having(r"^\[not sampled\]").seconds < 0.02 * perf.stacks().seconds


def test_waits_too_short_to_read_have_true_shares(user):
    run = user.record(SYSTEM_PYTHON, user.workload("short_waits"), 0.00005, 4, options=("-F", 999))
    stacks = user.stacks("--metric", "wall")
    samples = 999 * stacks.lacking("waiting for a CPU").seconds

    assert_shares(stacks, json.loads(run.stdout)["wall_s"], samples)


def test_our_own_signals_are_not_taken_for_page_faults(perf):
    perf.record(SYSTEM_PYTHON, perf.program("lives.py"), "empty_calls", options=("-F", 4999))
    loop = perf.stacks().having(r";empty_calls \(")

    assert "page-faults" not in {finding["id"] for finding in perf.table()["findings"]}
    assert loop.having(r"\[kernel\]").lacking("thread_time").seconds < 0.03 * loop.seconds


def test_regions_of_a_paced_loop_have_true_shares(user):
    code = """
import time, sprof
start = time.monotonic()
for frame in range(500):
    for name in "abcd":
        with sprof.region(name):
            end = time.thread_time() + 0.0007
            while time.thread_time() < end: sum(range(1000))
    time.sleep(max(0, start + (frame + 1) * 0.008 - time.monotonic()))
"""
    env = {"PYTHONPATH": str(user.install / "lib/sprof/python")}
    user.refusing("perf").record(SYSTEM_PYTHON, "-c", code, options=("-F", RATE), env=env)
    seconds = [user.stacks("--region", name).seconds for name in "abcd"]

    tolerance = share_tolerance(0.25, RATE * sum(seconds))
    assert [each / sum(seconds) for each in seconds] == pytest.approx([0.25] * 4, abs=tolerance)


@pytest.mark.parametrize("what", ["address", "descriptor"])
def test_a_new_period_takes_nothing_that_the_job_means_to_reuse(perf, what):
    assert perf.record(perf.program("reuse"), what, options=("-F", 2000)).stdout == "0 misses\n"
