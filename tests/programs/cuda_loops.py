"""Loops of large matrix products.

`overlapped` keeps the GPU busy. `in_turns` waits for each result before it prepares the next step.
"""

import sys
import time

import torch

STEPS = 100
PREPARING_S = 0.008


def prepare():
    end = time.monotonic() + PREPARING_S
    while time.monotonic() < end:
        pass


def overlapped(square):
    total = torch.zeros((), device="cuda")
    for _ in range(STEPS // 10):
        for _ in range(600):
            total += (square @ square).sum()
        latest = total.item()  # It waits, but the GPU is hardly idle for it.
    return latest


def in_turns(square):
    total = 0
    for _ in range(STEPS):
        prepare()
        for _ in range(40):
            product = square @ square
        total += product.sum().item()  # line: item
    return total


if __name__ == "__main__":
    loop = {"overlapped": overlapped, "in_turns": in_turns}[sys.argv[1]]
    loop(torch.empty(2048, 2048, device="cuda"))
