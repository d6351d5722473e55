"""Python frames of every kind. A line that spends the time ends in a `hot:` comment."""

import asyncio
import gc
import io
import pickle
import sys
import threading
import time

SECONDS = 0.12


def spin(seconds=SECONDS):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(3000))


class Net:
    def __init__(self):
        spin()  # hot: Net.__init__

    @staticmethod
    def forward():
        def step():
            spin()  # hot: Net.forward.<locals>.step

        step()


def batches():
    yield 1
    spin()  # hot: batches
    yield 2


async def fetch():
    await asyncio.sleep(0)
    spin()  # hot: fetch


def größe():
    spin()  # hot: größe


def 训练():
    spin()  # hot: 训练


def 𠀀():
    spin()  # hot: 𠀀


def sort_key(item):
    spin()  # hot: sort_key


def in_thread():
    spin()  # hot: in_thread


def kinds():
    for _ in range(3):
        Net()
    Net.forward()
    list(batches())
    asyncio.run(fetch())
    größe()
    训练()
    𠀀()
    [0].sort(key=sort_key)
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()


def churn():
    """Each function is freed before the next is made, which then gets its addresses."""
    for number in range(100, 500):
        scope = {"spin": spin}
        source = "\n" * (number % 7) + f"def made_{number}(): spin(0.002)"
        exec(compile(source, f"<made {number}>", "exec"), scope)
        (even if number % 2 == 0 else odd)(scope[f"made_{number}"])
        scope.clear()


def even(function):
    function()


def odd(function):
    function()


def recurse(depth):
    return spin(0.3) if depth == 0 else recurse(depth - 1)


def deep():
    sys.setrecursionlimit(10000)
    recurse(int(sys.argv[2]))


def through_native(depth):
    return any(map(through_native, [depth - 1])) if depth else spin(1.5)


def deep_native():
    sys.setrecursionlimit(10000)
    through_native(1500)


class SlowToFree:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        time.sleep(0.6)


def beside_a_collection():
    SlowToFree()
    threading.Thread(target=gc.collect).start()
    spin(0.3)


def internals():
    data = [{"id": [i]} for i in range(100000)]
    stream = io.BytesIO()
    for _ in range(4):
        stream.seek(0)
        pickle.Pickler(stream).dump(data)  # hot: dump
        stream.seek(0)
        gc.disable()
        pickle.Unpickler(stream).load()  # hot: load
        gc.enable()
    kept = []
    for _ in range(1000000):
        kept.append([])  # hot: allocate


globals()[sys.argv[1]]()
