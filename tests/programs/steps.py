"""Takes the number of steps, and the milliseconds of CPU time that `update` takes in each."""

import sys
import time

import sprof


def spin(ms):
    end = time.thread_time() + ms / 1000
    while time.thread_time() < end:
        sum(range(2000))


def load():
    spin(10)


def update():
    spin(float(sys.argv[2]))


for _ in range(int(sys.argv[1])):
    with sprof.region("train"):
        with sprof.region("load"):
            load()
        update()
    sprof.step()
