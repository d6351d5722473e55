"""Recompiles one function three times, breaks the graph of another, and recomputes activations.

The backend only runs the traced graphs, so no compiler is needed.
"""

import time

import sprof
import torch
from torch.utils.checkpoint import checkpoint


def scale(values, tag):
    return values.sin() * len(tag)


def clip(values):
    if values.sum().item() > 1e9:  # line: break
        return values * 0
    return values.cos()


def layers(values):
    return clip(values.sin()) + 1


class Block(torch.nn.Linear):
    pass


def recompute(reentrant):
    block = Block(256, 256)
    inputs = torch.randn(256, 256, requires_grad=True)
    end = time.process_time() + 0.5
    while time.process_time() < end:
        outputs = checkpoint(lambda values: block(values).tanh(), inputs, use_reentrant=reentrant)
        outputs.sum().backward()


def main():
    scaled = torch.compile(scale, backend="aot_eager", dynamic=False)
    broken = torch.compile(layers, backend="aot_eager")
    values = torch.randn(16)
    for step in range(20):
        scaled(values, "x" * (1 + step // 5))  # line: recompile
        broken(values)
        end = time.process_time() + 0.03
        while time.process_time() < end:
            broken(values)
        sprof.step()
    for reentrant in (True, False):
        with sprof.region(f"reentrant={reentrant}"):
            recompute(reentrant)


main()
