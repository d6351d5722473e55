"""Event loops that wait. Usage: awaits.py JOB [uvloop]. It prints what each wait took."""

import asyncio
import collections
import contextlib
import json
import sys
import time

waited = collections.Counter()


@contextlib.contextmanager
def timed(name):
    start = time.monotonic()
    yield
    waited[name] += time.monotonic() - start


async def slow_fetch(seconds):
    await asyncio.sleep(seconds)  # line: slow_fetch


async def quick_fetch(seconds):
    await asyncio.sleep(seconds)  # line: quick_fetch


async def pages(seconds):
    await asyncio.sleep(seconds)  # line: pages
    yield


async def blocks(seconds):
    time.sleep(seconds)  # line: blocks


async def in_turn():
    with timed("slow_fetch"):
        await slow_fetch(0.6)
    with timed("quick_fetch"):
        await asyncio.ensure_future(quick_fetch(0.3))
    with timed("pages"):
        async for _ in pages(0.3):
            pass
    with timed("blocks"):
        await blocks(0.3)


async def gathered():
    await asyncio.gather(*(slow_fetch(0.3) for _ in range(3)), quick_fetch(0.3))


async def with_timeouts():
    await asyncio.gather(asyncio.wait_for(slow_fetch(0.3), 60), asyncio.shield(quick_fetch(0.3)))


async def in_a_set():
    await asyncio.wait([asyncio.ensure_future(fetch(0.3)) for fetch in (slow_fetch, quick_fetch)])


async def in_a_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(slow_fetch(0.3))
        group.create_task(quick_fetch(0.3))


async def at_once():
    jobs = [gathered, with_timeouts, in_a_set]
    for job in jobs + [in_a_group] * hasattr(asyncio, "TaskGroup"):
        with timed(job.__name__):
            await job()


async def crowd():
    """A quarter of the tasks wait in quick_fetch."""
    fetches = [slow_fetch, slow_fetch, slow_fetch, quick_fetch] * 1000
    tasks = [asyncio.ensure_future(fetch(600)) for fetch in fetches]
    await asyncio.sleep(0)
    with timed("crowd"):
        for _ in range(4):
            await asyncio.sleep(0.3)
    for task in tasks:
        task.cancel()


async def lasting():
    print("ready", flush=True)
    await asyncio.gather(slow_fetch(600), quick_fetch(600))


if sys.argv[2:] == ["uvloop"]:
    import uvloop

    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
asyncio.run(globals()[sys.argv[1]]())
print(json.dumps(waited))
