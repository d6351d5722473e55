"""Forks a rank that uses the GPU, and leaves through os._exit as soon as its kernels have run."""

import json
import os
import sys

from gpu_check.jobs.torch_parts import SIN, repeat, some_values

LAUNCHES = 2000

if __name__ == "__main__":
    rank = os.fork()
    if rank == 0:
        repeat(some_values().sin_, LAUNCHES)
        os._exit(0)
    if status := os.waitstatus_to_exitcode(os.waitpid(rank, 0)[1]):
        sys.exit(f"the rank ended with status {status}")
    print(json.dumps({"calls": {SIN: LAUNCHES}}))
