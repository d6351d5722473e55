"""Records one block of a process that has used CUDA already. Argument: the recording."""

import json
import sys

import sprof

from gpu_check.jobs.torch_parts import COS, SIN, repeat, some_values, trace_with_torch_profiler

LAUNCHES = 2000

if __name__ == "__main__":
    values = some_values()
    repeat(values.cos_, LAUNCHES)
    with sprof.profile(sys.argv[1]):
        repeat(values.sin_, LAUNCHES)
    print(json.dumps({**trace_with_torch_profiler(values), "calls": {SIN: LAUNCHES, COS: 0}}))
