"""Launches kernels before, under and after torch.profiler."""

import json
import time

from gpu_check.jobs.torch_parts import SIN, repeat, some_values, trace_with_torch_profiler

LAUNCHES, SPIN_S = 2000, 1.0


def spin_afterwards() -> None:
    end = time.thread_time() + SPIN_S
    while time.thread_time() < end:
        sum(range(10000))


if __name__ == "__main__":
    values = some_values()
    repeat(values.sin_, LAUNCHES)
    trace = trace_with_torch_profiler(values)
    repeat(values.cos_, LAUNCHES)
    spin_afterwards()
    times = {"spin_s": SPIN_S, "since_profiler_began_s": time.monotonic() - trace["began"]}
    print(json.dumps({**trace, **times, "calls": {SIN: LAUNCHES}}))
