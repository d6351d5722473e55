"""Records part of this process's life, through `sprof record -p` in a child process."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import IO, TYPE_CHECKING, Iterator

from sprof._program import ProfileError, find_program

if TYPE_CHECKING:
    import subprocess

PR_SET_PTRACER = 0x59616D61
NO_GPU = (
    "sprof: the GPU is not profiled, as CUDA loads profilers only when it begins; time spent "
    "waiting for it shows under the line that waits. For kernels: sprof record -- COMMAND\n"
)


class _Recorder:
    current: _Recorder | None = None
    follows_forks = False

    def __init__(self, options: list[str]) -> None:
        import subprocess

        self.owner = os.getpid()
        command = [find_program(), "record", "--pid", str(self.owner), *options]
        # Until the recorder's pid is known, any of our descendants may trace us.
        _allow_tracer(self.owner)
        try:
            # In a session of its own, so that interrupting the job does not end the recording.
            self.process: subprocess.Popen[bytes] = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            _allow_tracer(0)
            raise ProfileError(f"cannot run {command[0]}: {error.strerror}") from None
        _allow_tracer(self.process.pid)
        assert self.process.stderr is not None
        self.messages: IO[bytes] = self.process.stderr

    def wait_until_attached(self) -> None:
        said = ""
        for line in map(os.fsdecode, self.messages):
            if line.startswith("sprof: attached to "):
                sys.stderr.write(said)
                return
            said += line
        raise ProfileError(said.strip().replace("sprof: ", "", 1) or "the recorder has died")

    def stop(self) -> str:
        """Returns what else the recorder had to say."""
        self.process.terminate()
        try:
            with self.messages:
                said = os.fsdecode(self.messages.read())
            self.process.wait()
        finally:
            _allow_tracer(0)
        return said


def _allow_tracer(pid: int) -> None:
    """Lifts Yama's restriction for that process alone. Without Yama the call fails, harmlessly."""
    try:
        import ctypes
    except ImportError:  # The recorder will say so if that matters.
        return
    zero = ctypes.c_ulong(0)
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(pid), zero, zero, zero)


def _allow_tracer_in_fork() -> None:
    if _Recorder.current is not None:
        _allow_tracer(_Recorder.current.process.pid)
        _Recorder.current = None


def _has_loaded_cuda() -> bool:
    with open("/proc/self/maps", "rb") as maps:
        return b"/libcuda.so" in maps.read()


@contextlib.contextmanager
def profile(
    output: str | os.PathLike[str] = "sprof.data",
    *,
    frequency: float | None = None,
    quiet: bool = False,
) -> Iterator[None]:
    """Records every thread of this process, and its descendants, while the block runs.

    `frequency` is in samples a second. `quiet` leaves out the summary and notices. Raises
    ProfileError, before the block runs, if the recording cannot begin.
    """
    if _Recorder.current is not None:
        raise ProfileError("this process is already inside sprof.profile(). End that block first.")
    options = [f"--output={os.fspath(output)}"]
    if frequency is not None:
        options.append(f"--frequency={frequency}")
    if not _Recorder.follows_forks:
        _Recorder.follows_forks = True
        os.register_at_fork(after_in_child=_allow_tracer_in_fork)

    recorder = _Recorder(options)
    try:
        recorder.wait_until_attached()
    except BaseException:
        recorder.stop()
        raise
    _Recorder.current = recorder
    try:
        yield
    finally:
        # A forked child leaves the block too, but the recording is not its to end.
        if os.getpid() == recorder.owner:
            _Recorder.current = None
            _tell(recorder.stop(), recorder.process.returncode, quiet)


def _tell(said: str, status: int, quiet: bool) -> None:
    if status < 0:
        said += "sprof: the recorder was killed. What was recorded so far can be read.\n"
    sys.stderr.write("" if quiet and status == 0 else said)
    if _has_loaded_cuda():
        sys.stderr.write(NO_GPU)
