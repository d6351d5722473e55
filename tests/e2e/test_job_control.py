"""That an interactive shell sees the same of a job with and without sprof."""

import fcntl
import os
import pty
import re
import select
import shlex
import signal
import subprocess
import termios
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import SYSTEM_PYTHON, wait_until

PRELUDE = """
import os, select, subprocess, sys, time
from signal import *
def say(*words): os.write(1, ("job: " + " ".join(map(str, words)) + "\\n").encode())
def ask(): say("ready"); say("got", input())
def ask_awake():  # Python puts off a handler whose signal comes just before input() blocks.
    say("ready")
    while not select.select([0], [], [], 0.05)[0]: pass
    say("got", input())
def stop_by_default(*_):
    say("tidied")
    signal(SIGTSTP, SIG_DFL)
    os.kill(os.getpid(), SIGTSTP)
    say("resumed")
def tell_of_continuing(): signal(SIGCONT, lambda *_: say("continued"))
def under_timeout():
    if not sys.argv[1:]: os.execvp("timeout", ["timeout", "600", sys.executable, "job.py", "-"])
def idle():
    say("ready")
    while True: time.sleep(0.01)
"""
CTRL_C, CTRL_Z, CTRL_BACKSLASH = "\x03", "\x1a", "\x1c"
RUN = ("JOB\n", "job: ready")
WAIT = "wait %1\n"


def status(code):
    return f"<status {code}>"


def stopped_by(number):
    return status(128 + number)


ANSWER = [("yes\n", "job: got yes"), ("", status(0))]
FOREGROUND = [("fg\n", r"job\.py"), *ANSWER]
SUSPEND = (CTRL_Z, stopped_by(signal.SIGTSTP))
# The shell sees only its own child stop. A grandchild that has yet to could read what is typed.
ALL_STOPPED = (None, "")

# The job, and then in turn what is typed and what must appear.
SCENARIOS = {
    "ctrl-z": ("tell_of_continuing(); ask()", [RUN, SUSPEND, *FOREGROUND]),
    "ctrl-z in a pipeline": ("ask()", [("JOB | cat\n", "job: ready"), SUSPEND, *FOREGROUND]),
    "ctrl-c": ("idle()", [RUN, (CTRL_C, "KeyboardInterrupt"), ("", status(130))]),
    "ctrl-backslash": ("idle()", [RUN, (CTRL_BACKSLASH, status(131))]),
    "killed while stopped": (
        "signal(SIGTERM, lambda *_: (say('saved'), os._exit(3))); idle()",
        [RUN, SUSPEND, ("kill %1\n", "job: saved")],
    ),
    "goes on in the background": (
        "tell_of_continuing(); idle()",
        [RUN, SUSPEND, ("bg\n", "job: continued"), ("kill %1; " + WAIT, status(143))],
    ),
    "breakpoint in the background": (
        "breakpoint(); say('done')",
        [
            ("JOB & " + WAIT, r"<status 1(49|50)>"),
            ("fg\n", r"job\.py"),
            ("c\n", "job: done"),
            ("", status(0)),
        ],
    ),
    "reads in the background": (
        "ask()",
        [("JOB & " + WAIT, stopped_by(signal.SIGTTIN)), *FOREGROUND],
    ),
    "writes in the background": (
        "ask()",
        [("stty tostop; JOB & " + WAIT, stopped_by(signal.SIGTTOU)), *FOREGROUND],
    ),
    "stops itself": (
        "os.kill(os.getpid(), SIGSTOP); ask()",
        [("JOB\n", stopped_by(signal.SIGSTOP)), *FOREGROUND],
    ),
    "stops its group": (
        "os.kill(0, SIGTSTP); ask()",
        [("JOB\n", stopped_by(signal.SIGTSTP)), *FOREGROUND],
    ),
    "is continued by its pid": (
        "open('pid', 'w').write(str(os.getpid())); os.kill(os.getpid(), SIGSTOP); say('done')",
        [
            ("JOB\n", stopped_by(signal.SIGSTOP)),
            ("kill -CONT $(cat pid)\n", "job: done"),
            ("while kill -0 %1; do sleep 0.05; done; echo $((6 * 7))nd\n", "42nd"),
        ],
    ),
    "setpgrp, then reads": ("os.setpgrp(); ask()", [RUN, *ANSWER]),
    "setpgrp, then ctrl-z": ("os.setpgrp(); ask()", [RUN, SUSPEND, *FOREGROUND]),
    "setpgrp, then ctrl-c": (
        "os.setpgrp(); idle()",
        [RUN, (CTRL_C, "KeyboardInterrupt"), ("", status(130))],
    ),
    "setpgrp, then ctrl-z in a pipeline": (
        "os.setpgrp(); ask(); ask()",
        [("JOB | cat\n", "job: ready"), ("no\n", "job: ready"), SUSPEND, *FOREGROUND],
    ),
    "reads under timeout": ("under_timeout(); ask()", [RUN, *ANSWER]),
    "reads under timeout, with ctrl-z": (
        "under_timeout(); ask(); ask()",
        [RUN, ("no\n", "job: ready"), SUSPEND, ALL_STOPPED, *FOREGROUND],
    ),
    "handles SIGTSTP": (
        "signal(SIGTSTP, lambda *_: say('handled')); ask_awake()",
        [RUN, (CTRL_Z, "job: handled"), *ANSWER],
    ),
    "handles SIGTSTP, then stops": (
        "signal(SIGTSTP, stop_by_default); ask_awake()",
        [RUN, (CTRL_Z, "job: tidied"), ("", SUSPEND[1]), ("fg\n", "job: resumed"), *ANSWER],
    ),
    "ignores SIGTSTP": ("signal(SIGTSTP, SIG_IGN); ask()", [RUN, (CTRL_Z, r"\^Z"), *ANSWER]),
    "starts a shell": (
        "subprocess.run(['dash', '-i'], env={'PS1': 'inner$ '}); ask()",
        [("JOB\n", r"inner\$ "), ("exit\n", "job: ready"), *ANSWER],
    ),
}


class Terminal:
    def __init__(self, fd):
        self.fd = fd
        self.screen = ""
        self.seen = 0

    def type_and_expect(self, keys, pattern):
        os.write(self.fd, keys.encode())
        while not (match := re.compile(pattern).search(self.screen, self.seen)):
            assert select.select([self.fd], [], [], 30)[0], (pattern, self.screen)
            self.screen += os.read(self.fd, 4096).decode(errors="replace")
        self.seen = match.end()
        return match[0]


def kill_session(session):
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(ProcessLookupError):
            if os.getsid(int(entry.name)) == session:
                os.kill(int(entry.name), signal.SIGKILL)


@contextmanager
def interactive_shell(user):
    def prepare():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for name in ("INT", "QUIT", "TSTP", "TTIN", "TTOU"):
            signal.signal(signal.Signals[f"SIG{name}"], signal.SIG_DFL)

    master, slave = pty.openpty()
    with subprocess.Popen(
        ["bash", "--norc", "--noediting", "-i"],
        cwd=user.directory,
        env={"PATH": "/usr/bin:/bin", "PS1": status("$?"), "HISTFILE": ""},
        user=user.user,
        start_new_session=True,
        preexec_fn=prepare,
        **dict.fromkeys(("stdin", "stdout", "stderr"), slave),
    ) as shell:
        try:
            terminal = Terminal(master)
            terminal.type_and_expect("", status(0))
            yield terminal
        finally:
            kill_session(shell.pid)
            os.close(master)
            os.close(slave)


def job_has_stopped(session):
    states = subprocess.check_output(["ps", "-o", "state=,args=", "--sid", str(session)], text=True)
    return all(line.startswith("T") for line in states.splitlines() if "job.py" in line)


def play(user, steps, *prefix):
    """What appeared at each step, and all that the job said."""
    command = shlex.join([*prefix, SYSTEM_PYTHON, "job.py"])
    with interactive_shell(user) as terminal:
        shown = []
        for keys, want in steps:
            if keys is None:
                wait_until(lambda: job_has_stopped(os.getsid(os.tcgetpgrp(terminal.fd))))
            else:
                shown.append(terminal.type_and_expect(keys.replace("JOB", command), want))
        # The shell has its terminal back.
        terminal.type_and_expect("echo $((6 * 9))th\n", "54th")
    return shown, sorted(re.findall(r"job: [\w ]+", terminal.screen))


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_shell_sees_the_same(user, scenario):
    code, steps = SCENARIOS[scenario]
    (user.directory / "job.py").write_text(PRELUDE + code)

    assert play(user, steps, user.path, "record", "-q", "--") == play(user, steps)
