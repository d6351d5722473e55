"""Fills a GPU of 80 GiB, asks for more, and goes on."""

import time

import torch

GIB = 1 << 30
BYTES = {"dtype": torch.uint8, "device": "cuda"}


def first_loss(weights):
    (weights * 2).sum().backward()  # line: first


def second_loss(weights):
    (weights * 2).sum().backward()  # line: second


small, large = (torch.ones(size * GIB // 4, device="cuda", requires_grad=True) for size in (1, 3))
pinned = torch.empty(64 << 20, dtype=torch.uint8, pin_memory=True)  # line: pinned
for _ in range(3):
    small.grad = large.grad = None
    first_loss(small)
    second_loss(large)
    time.sleep(0.1)
torch.cuda.empty_cache()

torch.empty(70 * GIB, **BYTES)
# Every other piece of that one block stays.
pieces = [torch.empty(5 * GIB, **BYTES) for _ in range(14)]  # line: pieces
del pieces[::2]
try:
    torch.empty(10 * GIB, **BYTES)  # line: refused
except torch.OutOfMemoryError:
    time.sleep(2.5)  # NVML is read once a second.
