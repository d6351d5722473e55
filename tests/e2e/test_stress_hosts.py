"""Jobs, runtimes and limits that get in a preloaded sampler's way, at the highest rate."""

import os
import re
import shutil
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from conftest import lacks
from harness import SYSTEM_PYTHON
from twin_runs import latecomer_share, namespaces, record_unharmed, run_plainly, work_seconds

pytestmark = pytest.mark.full

TEAM_SECONDS = 8 * 0.04
FAULTHANDLER = """
import faulthandler, os, signal, time
def work():
    while time.thread_time() < 0.3: pass
faulthandler.enable()
for number in (signal.SIGUSR1, signal.SIGURG):
    faulthandler.register(number)
work()
signal.raise_signal(signal.SIGUSR1)
signal.raise_signal(signal.SIGURG)
faulthandler._stack_overflow()
"""
MANY_SLEEPERS = """
import os, time
reader, writer = os.pipe()
for _ in range(80):
    if os.fork() == 0:
        os.close(writer)
        os._exit(len(os.read(reader, 1)))
    time.sleep(0.002)
def work():
    end = time.thread_time() + 0.3
    while time.thread_time() < end: sum(range(1000))
work()
os.close(writer)
print(sum(os.wait()[1] for _ in range(80)))
"""


def build(sprof, name, compiler, *arguments):
    """Once for both sources."""
    program = sprof.install / "programs" / name
    if not program.exists():
        subprocess.run(
            [shutil.which(compiler[0]) or lacks(compiler[0]), *compiler[1:], "-o", program]
            + list(arguments),
            env=os.environ | {"GOCACHE": str(sprof.directory / "cache")},
            check=True,
        )
        program.chmod(0o755)
    return program


@pytest.mark.parametrize(
    "mode",
    ["old-interfaces", "sigwait", "poll", "pthread-kill", "inheritance", "full-signal-stack"],
)
def test_the_job_has_the_sampling_signal_to_itself(user, source, mode):
    stacks = record_unharmed(user, source, user.program("shared_signal"), mode)

    assert work_seconds(stacks) > 0.1


def test_time_after_the_handler_was_reset_behind_libcs_back_is_counted(user, source):
    stacks = record_unharmed(user, source, user.program("shared_signal"), "raw-reset")

    assert stacks.having(r"^\[not sampled").seconds > 0.3


def test_faulthandler(user, source):
    stacks = record_unharmed(
        user,
        source,
        *(SYSTEM_PYTHON, "-c", FAULTHANDLER),
        status=-signal.SIGSEGV,
        scrub=lambda text: re.sub(r"0x\w+", "", text),
    )

    assert work_seconds(stacks) > 0.1


@pytest.mark.parametrize("mode", ["no-descriptors", "no-address-space"])
def test_the_agent_takes_nothing_that_the_job_needs(user, source, mode):
    stacks = record_unharmed(user, source, user.program("crowds"), mode, 0)

    assert work_seconds(stacks) > 0.1


def test_the_job_may_reuse_descriptors_while_threads_start(user, source):
    stacks = record_unharmed(user, source, user.program("crowds"), "descriptor-race", 2000)

    assert latecomer_share(stacks) > 1 / 3


def test_the_job_cannot_close_the_pipe_that_memory_is_read_through(user, source):
    command = (user.program("crowds"), "descriptor-race", 1000)

    assert latecomer_share(record_unharmed(user.refusing("memory"), source, *command)) > 1 / 3


def test_jemalloc_with_its_own_threads(user, source):
    prefix = ("env", "LD_PRELOAD=libjemalloc.so.2", "MALLOC_CONF=background_thread:true")
    if run_plainly((*prefix, "true"), None).stderr:
        lacks("jemalloc")
    stacks = record_unharmed(
        replace(user, prefix=prefix), source, SYSTEM_PYTHON, "-c", MANY_SLEEPERS
    )

    assert work_seconds(stacks) > 0.1


def test_the_agent_stays_out_if_libc_is_preloaded_ahead_of_it(user, source):
    preloaded = replace(user, prefix=("env", "LD_PRELOAD=libc.so.6"))
    stacks = record_unharmed(preloaded, source, user.program("spin"), 0.2)

    assert stacks.having(r"^\[(native frames only|not sampled)").seconds > 0.15


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitizers_find_nothing_in_the_agent(user, source, sanitizer):
    flags = ("cc", "-O1", "-D_GNU_SOURCE", f"-fsanitize={sanitizer}")
    program = build(user, f"crowds_{sanitizer}", flags, user.program("crowds.c"))
    stacks = record_unharmed(user, source, "env", "ASAN_OPTIONS=", program, "team", 8)

    assert work_seconds(stacks) > TEAM_SECONDS / 3


def test_the_agent_calls_nothing_that_a_sanitizer_replaces_in_a_handler(sprof):
    agent = sprof.install / "lib/sprof/libsprof-agent.so"
    imports = subprocess.check_output(["nm", "-Duj", agent], text=True).split()

    assert imports
    assert not [name for name in imports if re.match("mem|str|bcmp|clock_|syscall", name)]


def test_go_can_still_stop_its_threads(user, source):
    program = build(user, "preempted", ("go", "build"), user.program("preempted.go"))
    stacks = record_unharmed(user, source, "timeout", "-s", "KILL", 60, program)

    assert stacks.having(r"main\.(work|main)").seconds > 0.05


def test_rust_reports_its_stack_overflow(user, source):
    program = build(user, "overflow", ("rustc", "-O"), user.program("overflow.rs"))
    stacks = record_unharmed(
        user, source, program, status=-signal.SIGABRT, scrub=lambda text: re.sub(r"\d+\)", "", text)
    )

    assert work_seconds(stacks) > 0.3 * stacks.seconds


@pytest.mark.parametrize("limit", ["--nofile=64", "--stack=262144"])
def test_low_limits(user, source, limit):
    limited = replace(user, prefix=("prlimit", limit))
    stacks = record_unharmed(limited, source, SYSTEM_PYTHON, "-c", MANY_SLEEPERS)

    assert user.info()["processes"] == 81
    assert work_seconds(stacks) > 0.1


def test_threads_beyond_the_allowance_of_locked_memory_use_the_timer(perf):
    allowed_kib = int(Path("/proc/sys/kernel/perf_event_mlock_kb").read_text()) * os.cpu_count()
    limited = replace(perf, prefix=("prlimit", "--memlock=0"))
    command = (perf.program("crowds"), "at-once", allowed_kib // 4 + 500)
    stacks = record_unharmed(limited, ("--source", "perf"), *command)

    assert "`ulimit -l` is used up" in perf.run("info").stdout
    assert latecomer_share(stacks) > 1 / 3


def test_without_room_for_timers_the_time_is_counted(user):
    limited = replace(user, prefix=("prlimit", "--sigpending=0"))
    stacks = record_unharmed(limited, ("--source", "timer"), user.program("spin"), 0.2)

    assert stacks.having(r"^\[not sampled").seconds > 0.19
    assert "ulimit -i" in user.run("info").stdout


def test_shared_memory_that_is_full_and_a_home_that_is_read_only(user, source):
    home = user.directory / "home"
    home.mkdir()
    script = (
        "mount -t tmpfs -o size=1m none /dev/shm && fallocate -l 1MiB /dev/shm/all && "
        f'mount -t tmpfs -o ro none {home} && HOME={home} exec "$@"'
    )
    confined = replace(user, prefix=(*namespaces(user, "--mount"), "sh", "-c", script, "sh"))
    stacks = record_unharmed(confined, source, user.program("crowds"), "team", 8)

    assert work_seconds(stacks) > TEAM_SECONDS / 3
