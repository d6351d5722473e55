"""Takes steps until its recording has grown to some size, then stands in its loop, and fails.

Usage: long_then_stuck.py RECORDING MIB SECONDS. It prints the number of its last step.
"""

import itertools
import os
import random
import sys
import time

import sprof


def wander(depth):
    """No two of its stacks are alike, so a recording grows fast."""
    if depth == 0:
        return sum(range(3000))
    choice = random.randrange(4)
    if choice == 0:
        return wander(depth - 1)
    if choice == 1:
        return wander(depth - 1)
    if choice == 2:
        return wander(depth - 1)
    return wander(depth - 1)


for step in itertools.count():
    wander(200)
    sprof.step()
    if os.path.getsize(sys.argv[1]) > float(sys.argv[2]) * 2**20:
        print(step, flush=True)
        time.sleep(float(sys.argv[3]))  # line: stuck
        os._exit(1)
