"""How exact and how costly wall time is."""

import json
import os
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.accuracy import worst_error
from benchmarks.bench import PYTHON, Bench, Command, mean_with_interval, print_table


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def wall_stacks(bench: Bench) -> str:
    return bench.run(bench.sprof, "report", "--folded", "--unit", "us", "--metric", "wall")


def shares(bench: Bench) -> None:
    rows = []
    for name, cores in [("Free", os.cpu_count() or 1), ("With sprof on one core", 1)]:
        with on_cores(cores):
            truth = bench.truth(
                *bench.record(), PYTHON, bench.workload("phases"), "--rounds", 50000
            )
        info = bench.info()
        folded = wall_stacks(bench)
        total = sum(int(line.rpartition(" ")[2]) for line in folded.splitlines()) / 1e6
        rows.append(
            (
                name,
                info["samples"],
                f"{worst_error(folded, truth['wall_s']):.2f}",
                f"{100 * info['unread_blocked_s'] / info['blocked_s']:.2f}%",
                f"{100 * (total / info['duration_s'] - 1):+.2f}%",
            )
        )
    headings = [
        "Job",
        "CPU samples",
        "Largest error, points",
        "Waits without a stack",
        "Total, against its life",
    ]
    print_table("Wall shares on phases.py at 99 Hz", headings, rows)

    truth = bench.truth(*bench.record(), bench.torch_python, bench.workload("spawn_loader"))[
        "wall_s"
    ]
    table = json.loads(
        bench.run(bench.sprof, "report", "--by-symbol", "--metric", "wall", "--format", "json")
    )
    measured = {row["name"]: row["total_s"] for row in table["rows"]}
    print_table(
        "Wall time on spawn_loader.py",
        ["Function", "Its own timer", "sprof, against that"],
        [
            (name, f"{s:.2f} s", f"{100 * (measured[name] / s - 1):+.1f}%")
            for name, s in truth.items()
        ],
    )


def idle_threads_percent(bench: Bench) -> float:
    """Of a core, once the threads have settled."""

    def recorder_share(threads: int) -> float:
        with bench.start(*bench.record(), PYTHON, bench.workload("idle_threads"), threads, 26):
            time.sleep(10)
            early = bench.info()
            time.sleep(15)
            late = bench.info()
        cpu_s, wall_s = (late[key] - early[key] for key in ("recorder_cpu_s", "duration_s"))
        return float(cpu_s / wall_s)

    return 100 * (recorder_share(500) - recorder_share(0))


def switching(bench: Bench) -> list[list[str]]:
    work = 2000

    def loop(profiler: Command) -> Any:
        truth = bench.truth(*profiler, PYTHON, bench.workload("ping_pong"), work)
        # The machine's speed drops out of this, and so does a cost that is spread evenly.
        return truth | {"per_work": truth["loop_s"] / truth["work_s"]}

    for _ in range(2):
        work = round(work * loop([])["switches_per_s"] / 50_000)
    keys = ("loop_s", "per_work")
    slowdowns: dict[str, dict[str, list[float]]] = {
        source: {key: [] for key in keys} for source in ("auto", "perf")
    }
    plain = [loop([])]
    for _ in range(bench.rounds):
        for source, values in slowdowns.items():
            profiled = loop(bench.record("--source", source))
            plain.append(loop([]))
            for key in keys:
                beside = statistics.mean(run[key] for run in plain[-2:])
                values[key].append(100 * (profiled[key] / beside - 1))
    rate = statistics.median(run["switches_per_s"] for run in plain)
    return [
        [f"{rate:,.0f}", source, *map(mean_with_interval, values.values())]
        for source, values in slowdowns.items()
    ]


def attach_cost(bench: Bench) -> str:
    def stolen(attach: bool) -> float:
        with bench.start(PYTHON, bench.workload("stall_meter"), "--seconds", 0.9) as job:
            if attach:
                bench.run(bench.sprof, "record", "-q", "-p", job.pid)
            return float(json.loads(job.communicate()[0])["stolen_percent"])

    return mean_with_interval([stolen(True) - stolen(False) for _ in range(bench.rounds)])


def switching_costs(bench: Bench) -> None:
    headings = ["Switches a second", "Source", "Run time", "Run time over its own work"]
    print_table("Slowdown of a job that switches often, in percent", headings, switching(bench))


def costs(bench: Bench) -> None:
    print_table(
        "What waits and attaching cost",
        ["What", "Percent"],
        [
            ("500 idle threads, of a core", f"{idle_threads_percent(bench):.2f}"),
            ("Time taken from the job by attaching", attach_cost(bench)),
        ],
    )
