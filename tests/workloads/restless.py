"""Many threads that wake often and run little, as those that feed a training loop do."""

import json
import random
import sys
import threading
import time
import zlib

THREADS, SECONDS = int(sys.argv[1]), float(sys.argv[2])
TEXT = bytes(random.choices(b"abcdefgh", k=20_000))


def nap():
    time.sleep(random.uniform(0.001, 0.009))


def rest():
    time.sleep(random.uniform(0.005, 0.045))


def stall():
    if random.random() < 0.04:
        time.sleep(0.3)


def squeeze():
    zlib.compress(TEXT)


PHASES = (nap, squeeze, rest, stall)
times = [dict.fromkeys(PHASES, 0.0) for _ in range(THREADS)]


def work(own_times):
    until = time.monotonic() + SECONDS
    while time.monotonic() < until:
        for phase in PHASES:
            before = time.perf_counter()
            phase()
            own_times[phase] += time.perf_counter() - before


threads = [threading.Thread(target=work, args=(own_times,)) for own_times in times]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(json.dumps({"wall_s": {p.__name__: sum(own[p] for own in times) for p in PHASES}}))
