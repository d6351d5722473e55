"""Starts and stops the recorder of sprof.profile().

sampler/recorder/invitation.h has what the two say.
"""

from __future__ import annotations

import contextlib
import os
import signal
from typing import IO, cast

from sprof._program import ProfileError

PR_SET_PTRACER = 0x59616D61
ENDED = b"ended"


class Recorder:
    """It is not our child, so that no wait for our children waits for it."""

    def __init__(self, command: list[str]) -> None:
        import subprocess

        try:
            # In a session of its own, so that interrupting the job does not end the recording.
            starter = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=os.environ,
                start_new_session=True,
            )
        except OSError as error:
            raise ProfileError(f"cannot run {command[0]}: {error.strerror}") from None
        self._starter = starter
        self._input, self._output, self._messages = (
            cast("IO[bytes]", pipe) for pipe in (starter.stdin, starter.stdout, starter.stderr)
        )
        self.pid = 0
        self.path = ""  # Of the recording, which may not be the one that was asked for.
        self._has_begun = False

    def introduce(self) -> dict[bytes, bytes]:
        """Returns the variables that give a new process an agent."""
        self._starter.wait()
        self.pid = int(self._expect())
        _allow_tracer(self.pid)
        entries = (entry.partition(b"=") for entry in iter(self._expect, b""))
        return {name: value for name, _, value in entries if os.environb.get(name) != value}

    def begin(self) -> None:
        self._has_begun = True  # First, as an interrupt may come at any line.
        with contextlib.suppress(BrokenPipeError):
            self._input.write(b"!")
            self._input.flush()
        self._expect()

    def stop(self) -> str:
        """Returns once the recording is whole, with what the recorder has had to say."""
        import select

        try:
            with contextlib.suppress(BrokenPipeError):
                self._input.close()
            # If it has ended, its pid may be another's by now.
            output = select.poll()
            output.register(self._output, select.POLLHUP)
            if self._has_begun and not output.poll(0):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self.pid, signal.SIGTERM)
            said = os.fsdecode(self._messages.read())
            if self._has_begun and ENDED not in iter(self._read, None):
                said += "sprof: the recorder was killed. What was recorded so far can be read.\n"
            return said
        finally:
            self._messages.close()
            self._output.close()
            _allow_tracer(0)

    def _read(self) -> bytes | None:
        item = bytearray()
        while (letter := self._output.read(1)) != b"\0":
            if not letter:
                return None
            item += letter
        if item.startswith(b"/"):
            self.path = os.fsdecode(bytes(item))
        return bytes(item)

    def _expect(self) -> bytes:
        item = self._read()
        if item is None or item == ENDED:
            self._has_begun = False
            said = os.fsdecode(self._messages.read()).strip()
            raise ProfileError(said.replace("sprof: ", "", 1) or "the recorder has died")
        return item


def _allow_tracer(pid: int) -> None:
    """Lifts Yama's restriction for that process alone. Without Yama the call fails, harmlessly."""
    import ctypes

    zero = ctypes.c_ulong(0)
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(pid), zero, zero, zero)
