"""A loop that is paced by the clock, as a camera's is: four parts, then a wait for the next frame.

Prints the CPU and wall time of each part. A sampler that keeps step with it sees only some.
"""

import argparse
import json
import os
import sys
import time

ZEROS = os.open("/dev/zero", os.O_RDONLY)


def count(size):
    total = 0
    for i in range(size):
        total += i


def read_zeros(size):
    os.readv(ZEROS, [BUFFER] * (size // 100))


def capture(work, size):
    work(size)


def prepare(work, size):
    work(size)


def infer(work, size):
    work(size)


def publish(work, size):
    work(size)


def idle(until, busy):
    if busy:
        while time.monotonic() < until:
            pass
    else:
        time.sleep(max(0, until - time.monotonic()))


def timed(part, *arguments):
    cpu_before, before = time.thread_time(), time.perf_counter()
    part(*arguments)
    wall[part.__name__] += time.perf_counter() - before
    cpu[part.__name__] += time.thread_time() - cpu_before


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("period_ms", type=float)
parser.add_argument("seconds", type=float)
parser.add_argument("--busy", action="store_true", help="spin instead of sleeping")
parser.add_argument("--system", action="store_true", help="work in the kernel")
parser.add_argument("--after-input", action="store_true", help="start when a line is typed")
args = parser.parse_args()
BUFFER = bytearray(64 << 10)
period = args.period_ms / 1000
work = read_zeros if args.system else count
size = min(25000, int(period * 3e6))
cpu = dict.fromkeys(["capture", "prepare", "infer", "publish", "idle"], 0.0)
wall = dict(cpu)
if args.after_input:
    sys.stdin.readline()
start = time.monotonic()
for frame in range(int(args.seconds / period)):
    for part in (capture, prepare, infer, publish):
        timed(part, work, size)
    timed(idle, start + (frame + 1) * period, args.busy)
print(json.dumps({"cpu_s": cpu, "wall_s": wall}))
