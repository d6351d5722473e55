"""Jobs that make threads and processes in every way, at the highest rate."""

import re
import shutil
import signal
from dataclasses import replace

import pytest
from conftest import lacks
from harness import SYSTEM_PYTHON
from twin_runs import HIGHEST_RATE, latecomer_share, namespaces, record_unharmed, work_seconds

pytestmark = pytest.mark.full

TEAM_SECONDS = 8 * 0.04
PASS_A_DESCRIPTOR = """
import os, socket
print(flush=True)
input()
for _ in range(100):
    os.waitpid(os.fork() or os._exit(0), 0)
ends = socket.socketpair()
print(socket.send_fds(ends[0], [b"x"], [0]), flush=True)
"""


@pytest.mark.parametrize(
    ("mode", "count", "processes", "seconds"),
    [
        ("threads", 2000, 1, 0.4),
        ("at-once", 1000, 1, 0.2),
        ("cancel", 100, 101, 0.2),
        ("forks", 1000, 1001, 0.4),
    ],
)
def test_sampling_outlasts_a_crowd_of_brief_lives(user, source, mode, count, processes, seconds):
    stacks = record_unharmed(user, source, user.program("crowds"), mode, count)

    assert user.info()["processes"] == processes
    assert latecomer_share(stacks) > 1 / 3
    assert work_seconds(stacks) > 0.6 * seconds


@pytest.mark.parametrize(
    ("mode", "count", "processes", "seconds"),
    [("spawns", 96, 97, 0.48), ("chain", 100, 1, 0.5), ("large-fork", 128, 5, 0.4)],
)
def test_crowds_are_sampled(user, source, mode, count, processes, seconds):
    stacks = record_unharmed(user, source, user.program("crowds"), mode, count)

    assert user.info()["processes"] == processes
    assert work_seconds(stacks) > 0.6 * seconds


def test_the_child_of_a_raw_clone_is_counted(user, source):
    record_unharmed(user, source, user.program("crowds"), "raw-clone", 0)
    rows = user.table("--by-process")["rows"]

    # Each uses 0.4 s. The child's clock is gone with it, up to 0.15 s after it was last read.
    assert [row["self_s"] > 0.2 for row in rows] == [True, True]
    assert all("raw-clone" in row["command"] for row in rows)


def test_a_child_with_an_empty_environment_is_counted(user, source):
    script = f"env -i env; env -i {user.program('spin')} 0.3; true"
    stacks = record_unharmed(user, source, "sh", "-c", script)

    assert stacks.having(r"^\[(native frames only|not sampled)").seconds > 0.25


@pytest.mark.parametrize("proc", ["proc", "tmpfs"])
def test_new_pid_and_mount_namespaces(user, source, proc):
    script = f"mount -t {proc} none /proc; echo $$; {user.program('crowds')} team 8; true"
    prefix = namespaces(user, "--pid", "--fork", "--mount")
    stacks = record_unharmed(user, source, *prefix, "sh", "-c", script)

    assert work_seconds(stacks) > TEAM_SECONDS / 3


def test_a_new_network_namespace_is_counted(user, source):
    stacks = record_unharmed(user, source, *namespaces(user, "--net"), user.program("spin"))

    assert stacks.having(r"^\[(native frames only|not sampled)").seconds > 0.45


def test_the_loader_is_not_asked_for_an_agent_that_is_out_of_reach(user, source):
    script = f"mount -t tmpfs none {user.install}/lib; {user.program('spin')} 0.2; true"
    stacks = record_unharmed(user, source, *namespaces(user, "--mount"), "sh", "-c", script)

    assert stacks.having(r"^\[(native frames only|not sampled)").seconds > 0.15


def test_another_namespaces_proc_is_not_believed(user, source):
    inside = replace(user, prefix=namespaces(user, "--pid", "--fork"))
    run = inside.record(user.program("crowds"), "team", 8, options=(*source, *HIGHEST_RATE))
    info = user.info()

    assert "/proc belongs to another pid namespace" in run.stderr
    assert (info["processes"], info["threads"]) == (1, 9)
    assert user.table("--by-thread", "--metric", "wall")["total_s"] < 9.1 * info["duration_s"]


def test_as_a_containers_first_process_sprof_reaps_orphans(user):
    first = replace(user, prefix=namespaces(user, "--pid", "--fork", "--mount-proc"))
    script = "orphan=$(sleep 0.1 & echo $!); while test -e /proc/$orphan; do sleep 0.05; done"
    run = first.record("timeout", 60, "sh", "-c", f"{script}; echo gone")

    assert run.stdout == "gone\n"


def test_an_inner_sprof_gets_the_samples_and_the_outer_counts_the_time(user, source):
    inner = user.directory / "inner.data"
    record = (user.path, "record", "-q", "-o", inner, *source, *HIGHEST_RATE, "--")
    stacks = record_unharmed(user, source, *record, user.program("crowds"), "team", 8)

    assert work_seconds(user.stacks(inner)) > TEAM_SECONDS / 3
    assert stacks.having(r"^\[(native frames only|not sampled)").seconds > 0.9 * TEAM_SECONDS


def test_a_job_under_gdb_stops_and_steps_as_usual(user, source):
    steps = ["break outer", "run", "step", "finish", "backtrace", "continue"]
    gdb = shutil.which("gdb") or lacks("gdb")
    command = [gdb, "-q", "-batch", "-nx", *(f"-ex={step}" for step in steps)]
    stacks = record_unharmed(
        user,
        source,
        *command,
        user.program("spin"),
        scrub=lambda text: re.sub(
            r"(?m)0x\w+|process \d+|^.*(libthread_db|index cache).*\n", "", text
        ),
    )

    assert stacks.having("main;outer;inner").seconds > 0.1


def test_processes_that_wait_for_a_stopped_recorder_leave_the_job_its_descriptors(user):
    limited = replace(user, prefix=("prlimit", "--nofile=64"))
    with limited.start("record", "--", SYSTEM_PYTHON, "-c", PASS_A_DESCRIPTOR) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        print(file=process.stdin, flush=True)
        sent = process.stdout.readline()
        process.send_signal(signal.SIGCONT)

    assert sent == "1\n"
