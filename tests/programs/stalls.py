"""Two forked ranks that set RANK themselves, take 20 steps, and then take no more.

With `stuck`, rank 1 spins in the loop's last line, and rank 0 waits for it. With `saving`, rank 1
saves a checkpoint there instead. With `done`, both go on to other things after the loop.
"""

import multiprocessing
import os
import sys
import time

import sprof


def spin():
    while True:
        time.monotonic()


def save_checkpoint():
    time.sleep(1000)


def train(rank, barrier):
    os.environ["RANK"] = str(rank)
    for step in range(20 if sys.argv[1] == "done" else 100):
        time.sleep(0.03)
        barrier.wait()  # line: waits
        sprof.step()
        if step == 19 and rank == 1 and sys.argv[1] != "done":
            (spin if sys.argv[1] == "stuck" else save_checkpoint)()
    time.sleep(1000)


if __name__ == "__main__":
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(2)
    for rank in range(2):
        context.Process(target=train, args=(rank, barrier)).start()
