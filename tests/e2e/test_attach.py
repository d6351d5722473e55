"""Looking into a job that is already running: record -p, dump and top."""

import json
import os
import pty
import signal
import termios
from pathlib import Path

import pytest
from attach_harness import running
from harness import SYSTEM_PYTHON, wait_until


@pytest.fixture
def target(tracer):
    with running(tracer, SYSTEM_PYTHON, tracer.program("waits.py"), "target") as job:
        job.stdout.readline()
        yield job


def test_attaching_sees_work_waits_and_future_children(tracer, target):
    with tracer.start("record", "-F", 199, "-p", target.pid) as recorder:
        assert "attached" in recorder.stderr.readline()
        wait_until(lambda: tracer.info()["samples"] > 80)
        assert target.communicate("child\n")[0] == "finished\n"
    stacks = tracer.stacks("--all-frames")
    info = tracer.info()

    assert recorder.returncode == 0
    assert stacks.having(r"^_start;.*;before_attach \(.*;spin \(").seconds > 0.3
    assert stacks.having(r"^_start;.*;after_attach \(.*;spin \(").seconds > 0.35
    assert tracer.stacks("--metric", "wall").having(r"before_attach .*wait: sleep").seconds > 0.2
    assert stacks.seconds == pytest.approx(info["actual_cpu_s"], abs=0.05)


def test_attaching_to_every_interpreter(sprof, tracer, python):
    with running(sprof, python, sprof.program("waits.py"), "target") as job:
        job.stdout.readline()
        sprof.run("record", "-p", job.pid, "--duration", "600ms")

    assert sprof.stacks().having(r"target \(.*;before_attach \(.*;spin \(").seconds > 0.1
    assert sprof.info()["duration_s"] == pytest.approx(0.6, abs=0.2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_job_runs_on_however_sprof_ends(tracer, target, number):
    for _ in range(5):
        with tracer.start("record", "-F", 5000, "-p", target.pid) as recorder:
            recorder.stderr.readline()
            wait_until(lambda: tracer.info()["samples"] > 0)
            recorder.send_signal(number)
            recorder.communicate()

    assert tracer.info()["complete"] == (number == signal.SIGINT)
    assert target.communicate("\n", timeout=60)[0] == "finished\n"


def test_attaching_causes_no_eintr(tracer):
    with running(tracer, tracer.program("signals"), "lasting-waits") as job:
        tracer.run("record", "-F", 999, "--duration", "2s", "-p", job.pid)

        assert set(job.communicate()[0].splitlines()) == {"0 interrupted"}
    assert tracer.info()["samples"] > 100


def test_a_thread_that_is_slow_to_stop_is_never_left_stopped(tracer):
    # Filling that much memory is one long system call.
    code = """
import mmap
for _ in range(15): mmap.mmap(-1, 300 << 20, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()
"""

    def ignore_children():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    with running(tracer, SYSTEM_PYTHON, "-c", code) as job:
        tracer.run("dump", "-p", job.pid)
        with tracer.start("record", "-p", job.pid, preexec_fn=ignore_children) as recorder:
            try:
                assert job.wait(timeout=60) == 0
            finally:
                recorder.terminate()


def test_attaching_across_pid_and_mount_namespaces(privileged):
    # The interpreter's path exists only inside.
    inside = privileged.directory / "private"
    inside.mkdir()
    script = f"""mount -t tmpfs none {inside}; cp {SYSTEM_PYTHON} {inside}
        exec {inside}/python3 {privileged.program("waits.py")} target"""
    with running(privileged, "unshare", "--pid", "--mount", "--fork", "sh", "-c", script) as job:
        assert job.stdout.readline() == "ready 1\n"
        privileged.run("record", "-p", job.pid, "--duration", "1s")

    assert privileged.stacks().having(r"before_attach \(.*;spin \(.*;builtins\.sum").seconds > 0.1
    assert privileged.info()["cut_native_stacks"] == 0


@pytest.mark.parametrize("command", ["record", "dump", "top"])
def test_a_refusal_says_what_is_missing(privileged, command):
    status = 125 if command == "record" else 1
    with running(privileged, "sleep", "60") as job:
        other_user = privileged.unprivileged().run(command, "-p", job.pid, status=status)
        filtered = privileged.refusing("memory").run(command, "-p", job.pid, status=status)

    assert "belongs to user 0" in other_user.stderr
    assert "seccomp" in filtered.stderr
    assert "no process" in privileged.run(command, "-p", 2**22, status=status).stderr
    assert not list(privileged.directory.iterdir())


def test_dump_shows_which_rank_differs(tracer):
    with running(tracer, SYSTEM_PYTHON, tracer.program("waits.py"), "launcher") as job:
        for _ in range(4):
            job.stdout.readline()

        def groups():
            return json.loads(tracer.run("dump", "-p", job.pid, "--format", "json").stdout)[
                "groups"
            ]

        wait_until(lambda: len(groups()) == 3)
        odd, others, launcher = groups()
        text = tracer.run("dump", "-p", job.pid, "--python-only").stdout

    assert ([thread["rank"] for thread in odd["threads"]], odd["state"]) == (["2"], "running")
    assert odd["stack"][2].startswith("stuck (")
    assert (len(others["threads"]), others["state"]) == (3, "wait: pipe")
    assert launcher["threads"][0]["pid"] == job.pid
    assert text.index("rank 2: 1 main thread") < text.index("rank 0-1, 3: 3 main threads")


def read_until(screen, wanted):
    text = b""
    while wanted not in text:
        text += os.read(screen, 65536)


@pytest.mark.parametrize("ending", ["key", signal.SIGTERM, signal.SIGINT])
def test_top_shows_a_live_job_and_restores_the_terminal(tracer, target, ending):
    screen, terminal = pty.openpty()
    before = termios.tcgetattr(terminal)
    env = {"TMPDIR": str(tracer.directory), "COLUMNS": "120"}
    with tracer.start("top", "-p", target.pid, stdin=terminal, stdout=terminal, env=env) as top:
        read_until(screen, b"spin (waits.py:")
        assert termios.tcgetattr(terminal) != before
        os.write(screen, b"w")
        read_until(screen, b"[wait: sleep]")
        os.write(screen, b"t")
        read_until(screen, f"(pid {target.pid}, main)".encode())
        os.write(screen, b"q") if ending == "key" else top.send_signal(ending)
        read_until(screen, b"\x1b[?25h\x1b[?1049l")

    assert termios.tcgetattr(terminal) == before
    wait_until(lambda: not list(Path(tracer.directory).iterdir()))
    os.close(screen)
    os.close(terminal)


def test_top_shows_only_the_last_seconds_of_a_recording(sprof):
    sprof.record(
        "sh", "-c", f"{sprof.program('stacks')} deep; sleep 1.5; {sprof.program('spin')} 0.5"
    )

    assert "descend" in sprof.run("top", "--once", "--window", "1m").stdout
    last = sprof.run("top", "--once", "--window", "1s").stdout
    assert ("inner" in last, "descend" in last) == (True, False)
    assert "needs a terminal" in sprof.run("top", status=1).stderr
