"""A job with threads, children and regions, for tests in which sprof meets trouble.

Its first line of output says that it has started, and the next is the same in every run.
"""

import ctypes
import hashlib
import os
import random
import select
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import sprof

RING_SIZE = 8 << 20


def descend(depth):
    return any(map(descend, [depth - 1])) if depth else sum(range(20_000)) == 0


def piece_of_work(number):
    with sprof.region(f"part {number % 3}"):
        descend(60)
        digest = hashlib.sha256(bytes([number % 256]) * 200_000).digest()
    sprof.step()
    return digest


def work(rounds, between=lambda: None):
    digest = hashlib.sha256()
    for number in range(rounds):
        with ThreadPoolExecutor(3) as pool:
            digest.update(b"".join(pool.map(piece_of_work, range(number, number + 6))))
        between()
        if number % 4 == 0:
            if (child := os.fork()) == 0:
                os._exit(piece_of_work(number)[0])
            digest.update(str(os.waitpid(child, 0)[1]).encode())
    return digest.hexdigest()


def scribbler(target, seed):
    """A function that writes over a part of the memory that is shared with the recorder."""
    with open("/proc/self/maps") as maps:
        [line] = (line for line in maps if "memfd:sprof" in line)
    start, end = (int(text, 16) for text in line.split()[0].split("-"))
    ring = end - RING_SIZE
    tail = ctypes.c_uint64.from_address(start + 64)
    chance = random.Random(seed)

    def scribble():
        # The rest of the ring holds nothing that could be lost.
        unread = ring + min(tail.value % RING_SIZE, RING_SIZE - 64)
        low, high = {
            "cursors": (start, start + 128),
            "control": (start + 128, start + 4096),
            "ring": (unread, min(unread + 300_000, end)),
            "everything": (start, end),
        }[target]
        size = high - low if chance.random() < 0.3 else 0
        for _ in range(1 if size else 50):
            count = size or chance.choice([1, 1, 2, 8, 8, 64])
            at = chance.randint(low, high - count)
            fill = chance.choice([chance.randbytes(8), b"\0" * 8, b"\xff" * 8])
            ctypes.memmove(at, fill * (count // 8 + 1), count)

    return scribble


def afterwards():
    while not select.select([sys.stdin], [], [], 0)[0]:
        sum(range(20_000))
        time.sleep(0.001)


def main(rounds, target=None, seed=0):
    print("started", flush=True)
    print(work(int(rounds), *([scribbler(target, seed)] if target else [])), flush=True)
    # Both in a thread that has been there all along, and in a new one.
    thread = threading.Thread(target=afterwards)
    thread.start()
    afterwards()
    thread.join()
    print(sum(os.times()[:4]))


if __name__ == "__main__":
    main(*sys.argv[1:])
