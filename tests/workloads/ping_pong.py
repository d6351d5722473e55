"""Two processes on one core pass a byte back and forth, summing argv[2] numbers each time.

A turn's result is the seconds from one switch to the next.
"""

import os
import sys
import time

from turns import pin_to_one_core, take_turns

ROUNDS = 1000
WORK = int(sys.argv[2])


def serve():
    start = time.perf_counter()
    for _ in range(ROUNDS):
        sum(range(WORK))
        os.write(there[1], b"x")
        os.read(back[0], 1)
    return (time.perf_counter() - start) / (2 * ROUNDS)


pin_to_one_core()
there, back = os.pipe(), os.pipe()
if os.fork() == 0:
    os.close(there[1])
    while os.read(there[0], 1):
        sum(range(WORK))
        os.write(back[1], b"x")
else:
    take_turns(serve)
    os.close(there[1])
    os.wait()
