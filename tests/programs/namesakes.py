"""Functions and threads that only their names, or nothing but their code, tell apart."""

import concurrent.futures
import dataclasses
import functools
import sys
import threading
import time


def repeat(seconds, function, *arguments):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(50):
            function(*arguments)


def spin(seconds):
    repeat(seconds, sum, range(2000))


@functools.singledispatch
def handle(value): ...


@handle.register  # line: handle_int
def _(value: int):
    return sum(range(2000))


@handle.register  # line: handle_str
def _(value: str):
    return max(range(2000))


LAMBDAS = [
    lambda: sum(range(2000)),  # line: sum_lambda
    lambda: max(range(2000)),  # line: max_lambda
]
ON_ONE_LINE = [lambda: sum(range(2000)), lambda: max(range(2000))]  # line: two_lambdas
FILELESS = [eval(f"lambda: sum(range({end}))") for end in (2000, 2001)]
Big = dataclasses.make_dataclass("Big", [f"b{i}" for i in range(60)], frozen=True)
Small = dataclasses.make_dataclass("Small", [f"s{i}" for i in range(30)], frozen=True)


def functions():
    """The first of each pair takes three times as long as the second."""
    for index, seconds in enumerate([0.24, 0.08]):
        repeat(seconds, LAMBDAS[index])
        repeat(seconds, ON_ONE_LINE[index])
        repeat(seconds, FILELESS[index])
        repeat(seconds, handle, [1, "a"][index])
        repeat(seconds, [Big, Small][index], *range([60, 30][index]))


class Feeder(threading.Thread):
    def run(self):
        spin(0.1)


def rename_self():
    spin(0.05)
    threading.current_thread().name = "renamed"
    spin(0.05)


def name_through_the_kernel():
    with open("/proc/thread-self/comm", "w") as name:
        name.write("by-the-kernel")
    spin(0.2)


class Numbered(Feeder):
    """Python calls the first thread without a name or a target Thread-1."""


def threads():
    workers = [
        Numbered(),
        threading.Thread(target=name_through_the_kernel),
        threading.Thread(target=spin, args=(0.3,), name="collate"),
        Feeder(name="feeder of more than fifteen bytes, größer"),
        threading.Thread(target=rename_self, name="unnamed"),
        threading.Thread(target=time.sleep, args=(0.3,), name="sleeper (idle)"),
    ]
    for worker in workers:
        worker.start()
    with concurrent.futures.ThreadPoolExecutor(1, "decode") as pool:
        pool.submit(spin, 0.1)
    for worker in workers:
        worker.join()


def brief_threads():
    """Each ends before it is likely to be sampled or looked at."""
    for number in range(100):
        worker = threading.Thread(target=sum, args=(range(50_000),), name=f"brief-{number}")
        worker.start()
        worker.join()


def lasting_threads():
    threading.Thread(target=spin, args=(600,), name="collate", daemon=True).start()
    threading.Thread(target=time.sleep, args=(600,), name="sleeper", daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()


globals()[sys.argv[1]]()
