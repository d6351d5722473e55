"""Records part of this process's life, by loading sprof's agent into it."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
from typing import Any, Iterator

from sprof import _regions
from sprof._agent import Agent
from sprof._program import ProfileError, find_agent, find_program
from sprof._recorder import Recorder

CONFIG = b"SPROF_AGENT"
INJECTION = b"CUDA_INJECTION64_PATH"
KEEPS_REGIONS = 2

# By pid, as a forked child inherits this. A dictionary takes an entry atomically.
_blocks: dict[int, contextlib.ExitStack] = {}
_loaded_agent = False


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
    with recorded_block(output, frequency, quiet):
        yield


@contextlib.contextmanager
def recorded_block(
    output: str | os.PathLike[str], frequency: float | None, quiet: bool
) -> Iterator[Recorder]:
    owner = os.getpid()
    options = [f"--pid={owner}", f"--output={os.fspath(output)}"]
    if frequency is not None:
        options.append(f"--frequency={frequency}")
    if quiet:
        options.append("--quiet")

    undo = contextlib.ExitStack()
    if _blocks.setdefault(owner, undo) is not undo:
        raise ProfileError("this process is already inside sprof.profile(). End that block first.")
    undo.callback(_blocks.pop, owner)
    try:
        yield _begin(options, undo)
    finally:
        # A forked child leaves the block too, but the recording is not its to end.
        if os.getpid() == owner:
            undo.close()


@atexit.register
def _end_open_block() -> None:
    if (undo := _blocks.get(os.getpid())) is not None:
        undo.close()


def _begin(options: list[str], undo: contextlib.ExitStack) -> Recorder:
    program = find_program()
    agent = _load_agent(program)
    # An agent serves one recorder, so under `sprof record` this one must look from outside.
    is_free = not agent.sprof_is_recording_1()
    if is_free:
        undo.callback(agent.sprof_leave_1)
    recorder = Recorder(
        [program, "record", f"--invited={'agent' if is_free else 'attach'}", *options]
    )
    undo.callback(lambda: sys.stderr.write(recorder.stop()))
    variables = recorder.introduce()
    if is_free:
        joined = agent.sprof_join_1(variables[CONFIG], int(not _loaded_agent))
        if not joined:
            raise ProfileError(
                "sprof's agent cannot reach its recorder. If sprof was upgraded since this process "
                "first used it, restart the process; otherwise check `ulimit -n`, -f and -v."
            )
        _regions.use_agent(Agent(), keeps_names=joined == KEEPS_REGIONS)
        undo.enter_context(_environment_with(variables))
        undo.enter_context(_gpu_recorded(os.fsdecode(os.environb.get(INJECTION, b""))))
    recorder.begin()
    return recorder


def _load_agent(program: str) -> Any:
    global _loaded_agent
    try:
        import ctypes

        if not hasattr(ctypes.CDLL(None), "sprof_join_1"):
            # It would take that for the order to start at once.
            with _environment_with({CONFIG: b""} if CONFIG in os.environb else {}):
                ctypes.CDLL(find_agent(program), ctypes.RTLD_GLOBAL)
            _loaded_agent = True
        return ctypes.CDLL(None)
    except (ImportError, OSError) as error:
        raise ProfileError(
            f"cannot load sprof's agent: {error}. Use `sprof record -- python ...` instead."
        ) from None


@contextlib.contextmanager
def _environment_with(variables: dict[bytes, bytes]) -> Iterator[None]:
    """Afterwards, it leaves alone those that the job has set meanwhile."""
    before = {name: os.environb.get(name) for name in variables}
    os.environb.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if os.environb.get(name) != variables[name]:
                continue
            if value is None:
                del os.environb[name]
            else:
                os.environb[name] = value


@contextlib.contextmanager
def _gpu_recorded(library: str) -> Iterator[None]:
    """A driver that starts inside the block loads the library by itself."""
    is_ours = library.endswith("/libsprof-gpu.so")
    if is_ours and _cuda_has_started():
        import ctypes

        gpu = ctypes.CDLL(library)
        gpu.sprof_gpu_leave_1()  # It may have served a recorder that has ended.
        if _torch_profiler_was_used():
            gpu.sprof_gpu_suspect_other_client_1()
        gpu.InitializeInjection()
    try:
        yield
    finally:
        if is_ours and (loaded := _if_loaded(library)):
            loaded.sprof_gpu_leave_1()


def _torch_profiler_was_used() -> bool:
    profiler = sys.modules.get("torch.autograd.profiler")
    # Every torch.profiler.profile leaves its name among those that count steps.
    counters = getattr(getattr(profiler, "KinetoStepTracker", None), "_step_dict", None)
    return bool(counters or getattr(profiler, "_is_profiler_enabled", False))


def _cuda_has_started() -> bool:
    """Some releases of CUPTI crash where the driver is loaded and does not work."""
    import ctypes

    driver = _if_loaded("libcuda.so.1")
    return driver is not None and driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0


def _if_loaded(library: str) -> Any:
    import ctypes

    try:
        return ctypes.CDLL(library, os.RTLD_NOLOAD)
    except OSError:
        return None
