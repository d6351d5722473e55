"""Starts a job for sprof to attach to."""

import contextlib
import os
import signal
import subprocess


@contextlib.contextmanager
def running(sprof, *command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        command, user=sprof.user, group=sprof.user, start_new_session=True, **pipes
    ) as job:
        try:
            yield job
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)
