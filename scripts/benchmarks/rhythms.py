"""Whether shares and their intervals hold on jobs that have a rhythm, with every source."""

import itertools
import json
import math
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from benchmarks.accuracy import SAMPLES, worst_error
from benchmarks.bench import PYTHON, Bench, print_table

# CPU timers reach no more than the tick rate.
RATES = {"Default": 999, "perf refused": 249, "Attached": 999}
FRAMES_MS = (1, 4, 8, 10, 16.667, 20, 100)
RUNS = 20


@dataclass(frozen=True)
class Job:
    name: str
    arguments: tuple[object, ...]  # The length of the run follows.
    length_per_second: float = 1

    def command(self, bench: Bench, seconds: float) -> list[object]:
        length = math.ceil(seconds * self.length_per_second)
        return [PYTHON, bench.workload(self.name), *self.arguments, length]

    def __str__(self) -> str:
        words = [str(word) for word in self.arguments if word != "--rounds"]
        return " ".join([f"{self.name}.py", *words])


PHASES = Job("phases", ("--rounds",), 900)
PACED = [Job("paced", (*busy, ms)) for busy in ((), ("--busy",)) for ms in FRAMES_MS]


def record(bench: Bench, source: str, rate: int, command: list[object]) -> tuple[str, Any]:
    """Returns the recording's path and the job's own times."""
    path = tempfile.mktemp(".sprof", dir=bench.directory)
    options = ("-F", rate, "-o", path)
    if source != "Attached":
        prefix = [bench.directory / "restrict", "perf"] if source == "perf refused" else []
        return path, bench.truth(*prefix, *bench.record(*options), *command)
    with bench.start(*command) as job:
        bench.run(bench.sprof, "record", "-q", *options, "-p", job.pid)
        return path, json.loads(job.communicate()[0])


def shares(bench: Bench) -> None:
    def measure(job: Job, source: str) -> str:
        cpu_per_second = sum(bench.truth(*job.command(bench, 2))["cpu_s"].values()) / 2
        # With a margin, as the machine's speed varies.
        seconds = 1.15 * SAMPLES / RATES[source] / cpu_per_second
        path, truth = record(bench, source, RATES[source], job.command(bench, seconds))
        report = (bench.sprof, "report", path, "--folded", "--unit", "us", "--metric")
        cpu, wall = (worst_error(bench.run(*report, m), truth[f"{m}_s"]) for m in ("cpu", "wall"))
        samples = json.loads(bench.run(bench.sprof, "info", path, "--format", "json"))["samples"]
        cell = f"{cpu:.1f}, {wall:.1f} ({samples / 1000:.0f}k)"
        print(f"{job}, {source}: {cell}", file=sys.stderr, flush=True)
        return cell

    # Jobs that mostly sleep take up to an hour to give their samples, so they run beside the rest.
    jobs = [PHASES, *PACED]
    with ThreadPoolExecutor(4) as sleepy, ThreadPoolExecutor(1) as busy:
        cells = {
            (job, source): (busy if "--busy" in job.arguments else sleepy).submit(
                measure, job, source
            )
            for job, source in itertools.product(reversed(jobs), RATES)
        }
    print_table(
        "Largest error in a CPU share and in a wall share, in points, and the samples taken",
        ["Job", *RATES],
        [[job, *(cells[job, source].result() for source in RATES)] for job in jobs],
    )


def intervals(bench: Bench) -> None:
    def held(job: Job, source: str) -> list[bool]:
        """For each of the job's parts."""
        path, truth = record(bench, source, 99, job.command(bench, 3))
        # The parts of paced.py all call this function, and are to be told apart.
        view = ("--hide", "^count$", "--format", "json")
        lines = json.loads(bench.run(bench.sprof, "report", path, *view))["steady-lines"]
        lines = [line for line in lines if line.get("function") in truth["wall_s"]]
        results = []
        for name, seconds in truth["wall_s"].items():
            own = [line for line in lines if line["function"] == name]
            share = sum(line["self_s"] for line in own) / sum(line["self_s"] for line in lines)
            # A part without a line has no interval, and so none that misses.
            error = max((line["error"] for line in own), default=1)
            results.append(abs(share - seconds / sum(truth["wall_s"].values())) <= error)
        return results

    def cell(job: Job, source: str) -> str:
        with ThreadPoolExecutor(2) as pool:
            runs = list(pool.map(lambda _: held(job, source), range(RUNS)))
        return f"{min(sum(part) for part in zip(*runs, strict=True))} of {RUNS}"

    jobs = [PHASES, Job("short_waits", (0.0001,)), Job("paced", (8,)), Job("paced", ("--busy", 20))]
    print_table(
        "Runs in which the overview's interval held the truth, for the part that fared worst",
        ["Job", *RATES],
        [[job, *(cell(job, source) for source in RATES)] for job in jobs],
    )
