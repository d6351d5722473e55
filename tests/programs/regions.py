"""Uses sprof's Python package. Each function named in_X spends its time in the regions X."""

import asyncio
import contextlib
import inspect
import json
import os
import signal
import sys
import threading
import time

import sprof


def spin(seconds=0.05):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


def in_none():
    spin()


def in_train():
    spin()


def in_train_inner():
    spin()
    time.sleep(0.2)


def in_side():
    spin()


@sprof.region("inner")
def fails():
    in_train_inner()
    raise KeyError


def beside():
    in_none()
    with sprof.region("side"):
        in_side()


def nesting():
    with sprof.region("train"):
        thread = threading.Thread(target=beside)
        thread.start()
        with contextlib.suppress(KeyError):
            fails()
        in_train()
        thread.join()
        if os.fork() == 0:
            with sprof.region("inner"):
                in_train_inner()
            os._exit(0)
        os.wait()
    in_none()
    first, second = sprof.region("train"), sprof.region("side")
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    in_side()
    second.__exit__(None, None, None)


@sprof.region("train")
def batches():
    with sprof.region("inner"):
        assert (yield 1) == "sent"
        in_train_inner()
    try:
        yield 2
    except KeyError:
        in_train()
    return 3


@sprof.region("side")
async def stream(closed):
    try:
        for number in range(3):
            await asyncio.sleep(0)
            in_side()
            yield number
    finally:
        await asyncio.sleep(0)
        closed.append(True)


@sprof.region("train")
async def task():
    await asyncio.sleep(0)
    in_train()
    return 4


async def consume(closed):
    async for number in stream(closed):
        in_none()
        if number == 1:
            return number
    return None


def suspending():
    assert inspect.isgeneratorfunction(batches)
    assert inspect.iscoroutinefunction(task)
    assert inspect.isasyncgenfunction(stream)
    generator = batches()
    assert next(generator) == 1
    in_none()
    assert generator.send("sent") == 2
    try:
        generator.throw(KeyError())
    except StopIteration as stop:
        result = stop.value
    assert result == 3

    async def both(closed):
        return await asyncio.gather(task(), consume(closed))

    closed = []
    assert asyncio.run(both(closed)) == [4, 1]
    assert closed == [True]


def counting():
    time.sleep(0.3)
    for _ in range(500):
        with sprof.region("train"), sprof.region("inner"):
            spin(0.001)
        sprof.step()
    sprof.pause()
    sprof.step()
    os.kill(os.getpid(), signal.SIGKILL)


def endless():
    def recurse(depth):
        with sprof.region("deep"):
            return depth and recurse(depth - 1)

    for name in (7, "", "a\0b", "\udc80", "é" * 500):
        with sprof.region(name):
            pass
    recurse(100)
    with sprof.region("train"):
        for number in range(50_000):
            with sprof.region(f"batch {number}"):
                pass
        in_train()
    in_none()


def hidden():
    spin(0.4)
    time.sleep(0.6)


def pausing():
    done = threading.Event()
    idle = threading.Thread(target=done.wait)
    idle.start()
    spin(0.2)
    time.sleep(0.3)
    sprof.pause()
    sprof.pause()
    start = time.monotonic(), time.process_time()
    hidden()
    truth = {"wall": time.monotonic() - start[0], "cpu": time.process_time() - start[1]}
    sprof.resume()
    in_none()
    time.sleep(0.3)
    done.set()
    print(json.dumps(truth))


def compiled():
    import torch

    @sprof.region("inner")
    def double(x):
        return x * 2

    @sprof.region("parts")
    def parts(x):
        yield double(x)
        yield 1

    @torch.compile(fullgraph=True, backend="eager")
    def function(x):
        with sprof.region("train"):
            sprof.step()
            return sum(parts(x))

    with sprof.region("side"):
        assert function(torch.ones(1)).item() == 3
        in_side()

    # More than torch.compile allows recompilations of one function.
    for power in range(10):
        scope = {}
        exec(f"def raised(x): return x ** {power}", scope)
        decorated = sprof.region("many")(scope["raised"])
        torch.compile(decorated, fullgraph=True, backend="eager")(torch.ones(1))
    # TorchScript looks a function's names up there.
    assert decorated.__globals__ is scope


globals()[sys.argv[1]]()
