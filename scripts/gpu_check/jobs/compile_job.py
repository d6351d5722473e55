"""Compiles one function plainly, and another with CUDA graphs. Argument: the device."""

import json
import sys

import torch  # type: ignore[import-not-found]

# Enough to outweigh the launches with which Inductor tunes a kernel.
STEPS = 10_000


def sines(values: torch.Tensor) -> torch.Tensor:
    return values.sin() * 2 + 1


def cosines(values: torch.Tensor) -> torch.Tensor:
    return values.cos() * 2 + 1


if __name__ == "__main__":
    ones = torch.ones(1 << 20, device=sys.argv[1])
    plain, graphed = torch.compile(sines), torch.compile(cosines, mode="reduce-overhead")
    for _ in range(STEPS):
        result = plain(ones)  # line: plain
    for _ in range(STEPS):
        torch.compiler.cudagraph_mark_step_begin()
        result = graphed(ones)
    result.sum().item()
    print(json.dumps({"least_calls": {r"triton_\w*sin\w*": STEPS, r"triton_\w*cos\w*": STEPS}}))
