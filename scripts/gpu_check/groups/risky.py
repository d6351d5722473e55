"""Is it safe to exit with kernels in flight? Asking may leave the GPU's sampler stuck."""

from collections.abc import Iterator

from gpu_check import catalog as jobs
from gpu_check.check import Check, NotProvokedError, Verdict
from gpu_check.judges import says
from gpu_check.runs import Outcome

EXIT_NOTE, OVERFLOW_NOTE = "CUPTI did not finish", "lost to a full buffer"


def ends_cleanly(run: Outcome) -> Verdict:
    calls = run.profile.kernel("compute_bound").calls
    is_stuck, _ = says(run, EXIT_NOTE)
    return calls > 0 and not is_stuck, " ".join([f"{calls} records.", *run.profile.notes])


def survives_overflow(run: Outcome) -> Verdict:
    passed, detail = ends_cleanly(run)
    if passed and not says(run, OVERFLOW_NOTE)[0]:
        raise NotProvokedError("the buffer did not fill")
    return passed, detail


def checks() -> Iterator[Check]:
    for mode in ("auto", "pc"):
        yield Check("exit with kernels in flight", [jobs.ABANDON.run(mode)], ends_cleanly)
    overflow = jobs.ABANDON.run("pc").setting("overflow", pc_period=5, pc_buffer_mib=1)
    yield Check("the same after a full hardware buffer", [overflow], survives_overflow)
