"""How close profiles come to the truth."""

import math
import re
import resource
from typing import Any

from benchmarks.bench import PYTHON, Bench, Command, print_table

SAMPLES = 20_000


def worst_error(folded: str, truth: dict[str, float]) -> float:
    """In percentage points, over the phases."""
    weights = dict.fromkeys(truth, 0.0)
    phase = re.compile(rf"[;:]({'|'.join(truth)})[ :].* (\d+)$")
    for line in folded.splitlines():
        if match := phase.search(line):
            weights[match[1]] += int(match[2])
    return 100 * max(
        abs(weights[name] / sum(weights.values()) - truth[name] / sum(truth.values()))
        for name in truth
    )


def shares(bench: Bench) -> None:
    phases = [PYTHON, bench.workload("phases"), "--rounds"]
    rows = sprof_rows(bench, phases)
    rounds = math.ceil(SAMPLES / 999 / round_seconds(bench, phases))
    output = bench.directory / "peer.txt"
    spy = [bench.peer("py-spy"), "record", "-r", 999, "--nonblocking", "-f", "raw", "-o", output]
    for name, profiler in [
        ("py-spy `--nonblocking`", [*spy, "--"]),
        ("Austin", [bench.peer("austin"), "-s", "-i", 1001, "-o", output]),
    ]:
        truth = bench.truth(*profiler, *phases, rounds)
        error = worst_error(output.read_text(errors="replace"), truth["cpu_s"])
        rows.append((name, 999, "", f"{error:.2f}"))
    print_table(
        "Largest error in a CPU share on phases.py", ["Profiler", "Hz", "Samples", "Points"], rows
    )


def shares_without_sleeps(bench: Bench) -> None:
    rows = sprof_rows(bench, [PYTHON, bench.workload("phases"), "--no-wait", "--rounds"])
    print_table("The same with --no-wait", ["Profiler", "Hz", "Samples", "Points"], rows)


def round_seconds(bench: Bench, phases: Command) -> float:
    return float(sum(bench.truth(*phases, 2000)["cpu_s"].values()) / 2000)


def sprof_rows(bench: Bench, phases: Command) -> list[tuple[str, int, object, str]]:
    round_s = round_seconds(bench, phases)
    rows = []
    for source, rate in [("perf", 999), ("timer", 249)]:
        # With a margin, as a system-time sample may stand for several periods.
        rounds = math.ceil(1.25 * SAMPLES / rate / round_s)
        truth = bench.truth(*bench.record("--source", source, "-F", rate), *phases, rounds)
        folded = bench.run(bench.sprof, "report", "--folded", "--unit", "us")
        error = worst_error(folded, truth["cpu_s"])
        rows.append((f"sprof `--source {source}`", rate, bench.info()["samples"], f"{error:.2f}"))
    return rows


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def totals(bench: Bench) -> None:
    def row(name: str) -> list[Any]:
        before = children_cpu_seconds()
        bench.truth(*bench.record(), bench.torch_python, bench.workload(name))
        with_recorder = children_cpu_seconds() - before
        info = bench.info()
        used = with_recorder - info["recorder_cpu_s"]
        return [
            f"{name}.py",
            f"{used:.1f} s",
            f"{100 * (info['sampled_cpu_s'] / used - 1):+.1f}%",
            f"{info['samples'] - info['cut_native_stacks']} of {info['samples']}",
        ]

    print_table(
        "CPU time that has a sampled stack",
        ["Workload", "getrusage", "Sampled, against that", "Stacks that reach their root"],
        [row(name) for name in ("rssm_train", "lstm_step", "resnet_infer", "spawn_loader")],
    )
