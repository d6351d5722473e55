"""Alternates lines that spend their time in the kernel with one that does not."""

import json
import mmap
import time

SIZE = 2 << 20
BUFFER = bytearray(4 * SIZE)


def fault(_):
    with mmap.mmap(-1, SIZE, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        memory[::4096] = bytes(SIZE // 4096)


def read(zeros):
    zeros.readinto(BUFFER)


def compute(_):
    sum(range(40000))


def main():
    truth = {"fault": 0.0, "read": 0.0, "compute": 0.0}
    rounds = 0
    with open("/dev/zero", "rb", buffering=0) as zeros:
        while sum(truth.values()) < 4:
            rounds += 1
            for phase in (fault, read, compute):
                start = time.thread_time()
                phase(zeros)
                truth[phase.__name__] += time.thread_time() - start
    print(json.dumps({"cpu_s": truth, "faults": rounds * SIZE // 4096}))


main()
