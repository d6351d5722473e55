"""Code that is hard to sample: awkward.py SCENE SECONDS.

Every stack that it can have is written down. A line that calls a function of this file ends in
`# to:` and the paths that it may take, where `a>b` is the C function `a` calling `b`.
"""

import asyncio
import functools
import importlib
import sys
import threading
import time
import zlib

DATA = bytes(range(256)) * 8
FEW = (3, 1, 2)


def repeat(scene):
    end = time.thread_time() + float(sys.argv[2])
    while time.thread_time() < end:
        for _ in range(20):
            scene()  # to: tiny_calls tiny_generators round_of_switches round_of_callbacks


# Tiny calls from C: most of the time goes to entering and leaving the evaluator. Neighbours reuse
# one another's place on both stacks, with frames of other sizes.


def sort_key(item):
    return item


def mapped(item):
    return nested(item)  # to: nested


def nested(item):
    first = second = third = item
    return first + second + third


def folded(total, item):
    return max(FEW, key=max_key)  # to: max>max_key


def max_key(item):
    return item


class Thing:
    def __init__(self):
        self.size = 1

    def __add__(self, other):
        return 1

    def __getattr__(self, name):
        raise AttributeError

    def __del__(self):
        pass


def tiny_calls():
    items = list(FEW)
    items.sort(key=sort_key)  # to: list.sort>sort_key
    sum(map(mapped, FEW))  # to: sum>mapped
    functools.reduce(folded, FEW)  # to: _functools.reduce>folded
    thing = Thing()  # to: __init__
    thing + 1  # to: __add__
    hasattr(thing, "colour")  # to: hasattr>__getattr__
    del thing  # to: __del__


def inner():
    try:
        yield 1
        yield 2
    except KeyError:
        yield caught()  # to: caught


def caught():
    return 3


def outer():
    yield from inner()  # to: inner


def lone():
    yield 1
    yield 2


def tiny_generators():
    sum(lone())  # to: lone sum>lone
    for _ in outer():  # to: outer
        pass
    thrown = outer()  # to: outer
    next(thrown)  # to: next>outer
    thrown.throw(KeyError)  # to: generator.throw>outer generator.throw>inner
    thrown.close()  # to: generator.close>outer generator.close>inner


def calls():
    repeat(tiny_calls)  # to: repeat


def generators():
    repeat(tiny_generators)  # to: repeat


# Greenlets copy their C stacks in and out of one place.


def green_sorter():
    while True:
        [0].sort(key=green_key)  # to: list.sort>green_key


def green_key(item):
    hub.switch()


def green_packer():
    while True:
        any(map(green_pack, FEW))  # to: any>green_pack


def green_pack(item):
    zlib.crc32(DATA)
    hub.switch()


def green_brief():
    nested(1)  # to: nested


def round_of_switches():
    for each in greens:
        each.switch()
    type(hub)(green_brief).switch()


def greenlets():
    global hub, greens
    from greenlet import getcurrent, greenlet

    hub, greens = getcurrent(), [greenlet(green_sorter), greenlet(green_packer)]
    repeat(round_of_switches)  # to: repeat


async def packing():
    await pack_later()  # to: pack_later


async def pack_later():
    await asyncio.sleep(0)
    zlib.crc32(DATA)


async def streaming():
    async for _ in stream():  # to: stream
        pass


async def stream():
    await asyncio.sleep(0)
    yield nested(1)  # to: nested


async def cancelled():
    await linger()  # to: linger


async def linger():
    try:
        await asyncio.sleep(60)
    finally:
        caught()  # to: caught


async def serve():
    end = time.thread_time() + float(sys.argv[2])
    while time.thread_time() < end:
        victim = asyncio.ensure_future(cancelled())  # to: cancelled
        await asyncio.gather(packing(), streaming())  # to: packing streaming
        victim.cancel()


def tasks():
    asyncio.run(serve())  # to: serve packing streaming cancelled linger


def failing(item):
    raise KeyError


def round_of_callbacks():
    compiled.call_each(mapped, FEW)  # to: callbacks.call_each>mapped
    compiled.swallow(failing)  # to: callbacks.swallow>failing


def cython():
    global compiled
    sys.path.append(".")
    compiled = importlib.import_module("callbacks")
    repeat(round_of_callbacks)  # to: repeat


def in_thread():
    repeat(tiny_calls)  # to: repeat


def threads():
    sys.setswitchinterval(1e-4)
    for _ in range(3):
        threading.Thread(target=in_thread).start()


if __name__ == "__main__":
    globals()[sys.argv[1]]()  # to: calls generators greenlets tasks cython threads
