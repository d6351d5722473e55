"""Ten short sleeps, one long one and a spin, each of a random length. Prints their wall time.

Arguments: the mean of a short sleep, and the length of the run, in seconds.
"""

import json
import random
import sys
import time


def naps(mean):
    for _ in range(10):
        time.sleep(random.expovariate(1 / mean))


def rest(mean):
    time.sleep(random.expovariate(1 / (10 * mean)))


def spin(mean):
    end = time.perf_counter() + random.expovariate(1 / (5 * mean))
    while time.perf_counter() < end:
        pass


mean, seconds = map(float, sys.argv[1:])
wall = dict.fromkeys(["naps", "rest", "spin"], 0.0)
end = time.perf_counter() + seconds
while time.perf_counter() < end:
    for part in (naps, rest, spin):
        before = time.perf_counter()
        part(mean)
        wall[part.__name__] += time.perf_counter() - before
print(json.dumps({"wall_s": wall}))
