"""What a long run measures of itself."""

import time
from collections.abc import Callable
from pathlib import Path

MIB = 1 << 20


def soak_figures(
    seconds: float,
    work: Callable[[float], int],
    synchronize: Callable[[], None],
    device_bytes: Callable[[], int],
) -> dict[str, dict[str, float]]:
    """Of the first third and the last. `work` takes the time so far, and says how much it did."""
    start = time.monotonic()

    def other_threads_s() -> float:
        return time.process_time() - time.thread_time()

    def run_until(share: float) -> dict[str, float]:
        calls, before_s = 0, other_threads_s()
        while (elapsed_s := time.monotonic() - start) < share * seconds:
            calls += work(elapsed_s)
        synchronize()
        return {
            "host_mib": int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / MIB,
            "gpu_mib": device_bytes() / MIB,
            "background_us": 1e6 * (other_threads_s() - before_s) / max(calls, 1),
        }

    early, _, late = (run_until(third / 3) for third in (1, 2, 3))
    return {"early": early, "late": late}
