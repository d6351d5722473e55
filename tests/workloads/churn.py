"""Keeps making what a profiler must keep track of: code, stacks, threads, processes and regions."""

import itertools
import os
import pickle
import random
import threading
import time

import sprof

DATA = [{"id": i, "text": str(i)} for i in range(300)]
SOURCE = "def fresh_{0}(then):\n    return then()"


def work():
    for _ in range(20):
        pickle.loads(pickle.dumps(DATA))


def through_fresh_code(number):
    names = {}
    exec(compile(SOURCE.format(number), f"<generated {number}>", "exec"), names)
    names[f"fresh_{number}"](work)


def left(depth):
    return descend(depth)


def right(depth):
    return descend(depth)


def descend(depth):
    return random.choice((left, right))(depth - 1) if depth else work()


for number in itertools.count():
    with sprof.region("step"):
        through_fresh_code(number)
        descend(16)
    if number % 10 == 0:
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        time.sleep(0.001)
    if number % 200 == 0:
        if os.fork() == 0:
            work()
            os._exit(0)
        os.wait()
