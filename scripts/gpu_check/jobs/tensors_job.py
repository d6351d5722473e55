"""Trains with tensors of known sizes, so that each line's part of the peak is known."""

import json
import time

import torch  # type: ignore[import-not-found]

MIB = 1 << 20


def allocated_since(before: int) -> int:
    return int(torch.cuda.memory_allocated() - before)


if __name__ == "__main__":
    held = {}
    weights = torch.ones(64 * MIB, device="cuda", requires_grad=True)  # line: weights
    held["weights"] = allocated_since(0)
    rows = [torch.ones(5000, device="cuda") for _ in range(20_000)]  # line: rows
    held["rows"] = allocated_since(held["weights"])
    for _ in range(10):
        weights.cos().sum().backward()
        weights.grad = None
        time.sleep(0.02)
    before = allocated_since(0)
    spike = torch.ones(400 * MIB, device="cuda")  # line: spike
    held["spike"] = allocated_since(before)
    reserved = torch.cuda.memory_reserved()
    del spike
    time.sleep(0.2)
    peak = torch.cuda.max_memory_allocated()
    print(json.dumps({"peak_bytes": peak, "reserved_bytes": reserved, "held": held}))
