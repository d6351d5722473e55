"""Runs a Triton kernel whose hot line is known."""

import json
import time

import torch  # type: ignore[import-not-found]
import triton  # type: ignore[import-not-found]
import triton.language as tl  # type: ignore[import-not-found]

BLOCK, BLOCKS, ROUNDS, LAUNCHES = 1024, 1024, 2000, 1000


@triton.jit  # type: ignore[untyped-decorator]
def iterate(values, rounds, block: tl.constexpr):  # type: ignore[no-untyped-def]
    at = values + tl.program_id(0) * block + tl.arange(0, block)
    x = tl.load(at)
    for _ in range(rounds):
        x = ((x * 0.5 + 0.25) * x + 0.125) * x + 0.0625  # line: triton
    tl.store(at, x)


def run(values: torch.Tensor, launches: int) -> None:
    for _ in range(launches):
        iterate[(BLOCKS,)](values, ROUNDS, block=BLOCK)
    torch.cuda.synchronize()


if __name__ == "__main__":
    zeros = torch.zeros(BLOCKS * BLOCK, device="cuda")
    run(zeros, 1)
    start = time.perf_counter()
    run(zeros, LAUNCHES)
    print(json.dumps({"loop_s": time.perf_counter() - start, "calls": {"iterate": 1 + LAUNCHES}}))
