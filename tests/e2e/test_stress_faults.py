"""The job is not harmed when sprof is, and what sprof then records is still true.

SPROF_STRESS_SEEDS=N tries N seeds in place of one.
"""

import os
import random
import signal
import subprocess
import time
from dataclasses import replace

import gpu_harness
import pytest
from conftest import lacks
from harness import SYSTEM_PYTHON, wait_until
from twin_runs import HIGHEST_RATE

pytestmark = pytest.mark.full

ROUNDS = 40
pytestmark = pytest.mark.parametrize("seed", range(int(os.environ.get("SPROF_STRESS_SEEDS", 1))))


@pytest.fixture(scope="module")
def usual_output(install):
    command = [SYSTEM_PYTHON, install / "programs/under_faults.py", str(ROUNDS)]
    result = subprocess.run(
        command, env=environment(install), input="", capture_output=True, text=True, check=True
    )
    return result.stdout.splitlines(keepends=True)[1]


def environment(install):
    return {"PYTHONPATH": str(install / "lib/sprof/python")}


def start(sprof, options, *arguments, rate=HIGHEST_RATE):
    job = [SYSTEM_PYTHON, sprof.program("under_faults.py"), ROUNDS, *arguments]
    return sprof.start("record", *rate, *options, "--", *job, env=environment(sprof.install))


def finish(process):
    """The job's own count of its CPU time, and sprof's messages."""
    out, err = process.communicate("\n", timeout=120)
    assert process.returncode == 0, err
    return float(out), err


def assert_no_time_made_up(sprof, cpu_s):
    info = sprof.info()
    assert info["complete"]
    assert not any("damaged" in warning for warning in info["warnings"])
    # The job's count leaves out its exit, and system time comes in whole ticks.
    assert 0.9 * cpu_s < sprof.table("--by-symbol")["total_s"] < 1.25 * cpu_s + 0.2
    for row in sprof.table("--by-thread", "--metric", "wall")["rows"]:
        assert row["total_s"] < 1.25 * info["duration_s"] + 0.2, row


def is_sampled_afterwards(sprof):
    threads = sprof.table("--by-thread", "--focus", "^afterwards")["rows"]
    return len(threads) == 2


def test_the_job_outlives_a_recorder_killed_at_any_moment(sprof, source, seed, usual_output):
    user = sprof.unprivileged()
    chance = random.Random(seed)
    for attempt, longest_s in enumerate([0.01, 0.03, 0.1, 0.4]):
        with start(user, [*source, "-o", f"{attempt}.data"]) as process:
            # The first kills land in the start-up of sprof or of the job.
            lines = [process.stdout.readline()] if longest_s > 0.05 else []
            time.sleep(chance.uniform(0, longest_s))
            process.kill()
            process.stdin.close()
            lines += process.stdout.readlines()
            assert all(line.startswith("sprof: sampling at") for line in process.stderr)
        assert lines == [] or (lines[1], len(lines)) == (usual_output, 3)
        assert lines == [] or not user.info(f"{attempt}.data")["complete"]


def test_a_recorder_stopped_at_random_accounts_for_all_time(sprof, source, seed, usual_output):
    user = sprof.unprivileged()
    chance = random.Random(seed)
    with start(user, source) as process:
        process.stdout.readline()
        for _ in range(12):
            process.send_signal(signal.SIGSTOP)
            time.sleep(chance.expovariate(20))
            process.send_signal(signal.SIGCONT)
            time.sleep(chance.expovariate(200))
        assert process.stdout.readline() == usual_output
        wait_until(lambda: is_sampled_afterwards(user))
        cpu_s, messages = finish(process)

    assert "wrote over" not in messages
    assert_no_time_made_up(user, cpu_s)


def test_a_starved_recorder_accounts_for_all_time(sprof, source, seed, usual_output):
    one_core = str(random.Random(seed).choice(sorted(os.sched_getaffinity(0))))
    user = replace(sprof.unprivileged(), prefix=("taskset", "-c", one_core))
    with start(user, source) as process:
        process.stdout.readline()
        os.sched_setscheduler(process.pid, os.SCHED_IDLE, os.sched_param(0))
        assert process.stdout.readline() == usual_output
        # Only root can undo that. Other cores let it catch up.
        os.sched_setaffinity(process.pid, os.sched_getaffinity(0))
        if os.geteuid() == 0:
            os.sched_setscheduler(process.pid, os.SCHED_OTHER, os.sched_param(0))
        cpu_s, messages = finish(process)

    assert "wrote over" not in messages
    assert_no_time_made_up(user, cpu_s)


@pytest.mark.parametrize("target", ["cursors", "control", "ring", "everything"])
def test_sampling_resumes_after_the_job_scribbles(sprof, source, seed, target, usual_output):
    user = sprof.unprivileged()
    with start(user, source, target, seed) as process:
        process.stdout.readline()
        assert process.stdout.readline() == usual_output
        wait_until(lambda: is_sampled_afterwards(user))
        cpu_s, messages = finish(process)
    info = user.info()

    assert_no_time_made_up(user, cpu_s)
    assert info["lost_samples"] < 10_000 * cpu_s
    if target == "control":
        assert "wrote over the memory" in messages
    else:
        assert info["lost_samples"] > 0


def test_a_gpu_job_survives_its_own_scribbling(sprof, seed):
    program = f"""
        sys.path += ["{sprof.install}/programs", "{sprof.install}/lib/sprof/python"]
        from under_faults import scribbler
        cuda = Cuda()
        kernel = cuda.kernel("work", spots=[(0, "selected", 1)])
        scribble = scribbler("everything", {seed})
        for _ in range(40):
            cuda.launch_many([kernel], 200, 50_000)
            scribble()
        cuda.synchronize()
        """
    recorded = gpu_harness.record(sprof, program, *HIGHEST_RATE)

    [device] = recorded.truth["devices"]
    assert device["kernels"]["work"]["calls"] == 8000
    assert recorded.table["total_s"] <= device["busy_ns"] / 1e9 + 1e-6
    recorded.assert_says("wrote over the memory")


def record_until_disk_is_full(sprof, options, kibibytes, usual_output, rate=HIGHEST_RATE):
    """Leaves the recording, a listing of the disk, and its free blocks."""
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        lacks("root, to mount a small disk")
    script = (
        f'mkdir disk; mount -t tmpfs -o size={kibibytes}k none disk; "$@";'
        "cp disk/sprof.data .; ls -A disk >listing; stat -f -c %a disk >free"
    )
    contained = replace(sprof, prefix=("unshare", "--mount", "sh", "-ec", script, "sh"))
    with start(contained, [*options, "-o", "disk/sprof.data"], rate=rate) as process:
        process.stdout.readline()
        assert process.stdout.readline() == usual_output
        assert any("No space left" in line for line in process.stderr)
        finish(process)

    assert (sprof.directory / "listing").read_text() == "sprof.data\n"
    assert not sprof.info()["complete"]
    return int((sprof.directory / "free").read_text())


@pytest.mark.parametrize("limit", [(), ("--max-size", "1M")], ids=["unlimited", "limited"])
def test_a_disk_that_fills_up_leaves_a_readable_recording(sprof, source, seed, limit, usual_output):
    kibibytes = 4 * random.Random(seed).randint(2, 4)
    # A chunk at the highest rate may be so large that sprof stops before a write has failed.
    free = record_until_disk_is_full(
        sprof, [*source, *limit], kibibytes, usual_output, ("-F", 2000)
    )
    assert free <= 1  # The lock file had a block.


def test_the_recording_leaves_the_job_room_on_the_disk(perf, seed, usual_output):
    root = replace(perf, user=None)
    kibibytes = 4 * random.Random(seed).randint(25, 30)
    assert record_until_disk_is_full(root, ["--source", "perf"], kibibytes, usual_output) >= 8
