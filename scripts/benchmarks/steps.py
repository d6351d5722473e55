"""What counting steps costs, and that steady jobs get no finding about them."""

import json

from benchmarks.bench import MIB, PYTHON, Bench, mean_with_interval, print_table
from benchmarks.long_run import time_report

# One process is timed in and out of a recording, as two differ by more than the hooks cost.
METER = """
import json, os, sys, timeit
sys.path.insert(0, "lib/sprof/python")
os.environ["PATH"] += ":bin"
import sprof, torch

class Idle(torch.optim.Optimizer):
    def step(self):
        pass

class Endless(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter(int, 1)

optimizer = Idle([torch.ones(1)], {})
batches = iter(torch.utils.data.DataLoader(Endless(), batch_size=None))
module = torch.nn.Identity()
STATEMENTS = {
    "An optimizer's step": "optimizer.step()",
    "A batch": "next(batches)",
    "A label, in and out": "with torch.profiler.record_function('label'): pass",
    "An outermost module's call": "module(0)",
}

def measure():
    return {
        name: min(timeit.repeat(statement, globals=globals(), number=20, repeat=1500)) * 5e7
        for name, statement in STATEMENTS.items()
    }

rounds = []
for _ in range(int(sys.argv[1])):
    before = measure()
    with sprof.profile(quiet=True):
        during = measure()
    rounds.append({name: during[name] - ns for name, ns in before.items()})
print(json.dumps({name: [each[name] for each in rounds] for name in STATEMENTS}))
"""

MILLION = """
import sys, time
sys.path.insert(0, "lib/sprof/python")
import sprof
for _ in range(1_000_000):
    end = time.perf_counter() + 50e-6
    while time.perf_counter() < end:
        pass
    sprof.step()
"""

STEADY = """
import torch
torch.set_num_threads(1)
layers = torch.nn.Linear(512, 1024), torch.nn.GELU(), torch.nn.Linear(1024, 512)
model = torch.nn.Sequential(*layers)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
for _ in range(200):
    optimizer.zero_grad()
    model(torch.randn(256, 512)).square().mean().backward()
    optimizer.step()
"""
STEADY_RUNS = 20


def measure_costs(bench: Bench) -> None:
    costs = bench.truth(bench.torch_python, "-c", METER, bench.rounds)
    print_table(
        "What a recording adds to each call, in ns",
        ["Call", "Added"],
        [(name, mean_with_interval(values)) for name, values in costs.items()],
    )


def measure_million(bench: Bench) -> None:
    bench.run(*bench.record(), PYTHON, "-c", MILLION)
    info = bench.info()
    count = json.loads(bench.run(bench.sprof, "report", "--format", "json"))["steps"]["count"]
    seconds, peak = time_report(bench, 1, [])
    print_table(
        "A million steps of 50 µs",
        ["Counted", "File", "Recorder", "Overview"],
        [
            (
                f"{count:,}",
                f"{info['file_bytes'] / info['samples']:.0f} bytes a sample",
                f"{info['recorder_peak_bytes'] / MIB:.0f} MiB",
                f"{seconds:.1f} s and {peak} MiB",
            )
        ],
    )


def measure_steadiness(bench: Bench) -> None:
    alarms = regressions = 0
    for run in range(STEADY_RUNS + 1):
        bench.run(*bench.record(), bench.torch_python, "-c", STEADY)
        if run == 0:
            continue
        findings = json.loads(bench.run(bench.sprof, "report", "--format", "json"))["findings"]
        alarms += any(each["id"] in ("slow-steps", "slowing-down", "hang") for each in findings)
        with bench.start(
            bench.sprof, "diff", "sprof.data.old", "sprof.data", "--threshold", "5%"
        ) as diff:
            diff.communicate()
        regressions += diff.returncode != 0
    print_table(
        f"{STEADY_RUNS} runs of a steady job",
        ["With `slow-steps`, `slowing-down` or `hang`", "That `diff --threshold 5%` fails"],
        [(alarms, regressions)],
    )
