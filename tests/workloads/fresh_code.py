"""Trains a tiny model for ever, each step under ten functions that have never run before."""

import itertools

import torch

DEPTH = 10

torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.Flatten(), torch.nn.Linear(288, 4))
optimizer = torch.optim.AdamW(model.parameters())


def train():
    model(torch.randn(4, 3, 8, 8)).square().mean().backward()
    optimizer.step()


for step in itertools.count():
    names = ["train", *(f"fresh_{step}_{level}" for level in range(DEPTH))]
    source = "".join(f"def {outer}():\n    {inner}()\n" for inner, outer in zip(names, names[1:]))
    scope = {"train": train}
    exec(compile(source, f"/generated/by/a/compiler/with/long/paths/{step}.py", "exec"), scope)
    scope[names[-1]]()
