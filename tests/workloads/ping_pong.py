"""Two processes on one core pass a byte back and forth, summing argv[1] numbers each time."""

import json
import os
import sys
import time

ROUNDS = 25000
WORK = int(sys.argv[1])

os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
there, back = os.pipe(), os.pipe()
is_child = os.fork() == 0
reader, writer = (there[0], back[1]) if is_child else (back[0], there[1])
if not is_child:
    os.write(writer, b"x")
start = time.perf_counter()
work_seconds = 0.0
for _ in range(ROUNDS):
    os.read(reader, 1)
    work_seconds -= time.perf_counter()
    sum(range(WORK))
    work_seconds += time.perf_counter()
    os.write(writer, b"x")
if not is_child:
    seconds = time.perf_counter() - start
    os.wait()
    rate = 2 * ROUNDS / seconds
    print(json.dumps({"loop_s": seconds, "work_s": work_seconds, "switches_per_s": rate}))
