"""What it costs to read the recordings of many ranks at once."""

from benchmarks.bench import Bench, print_table
from benchmarks.long_run import time_report

RECORDINGS = 256


def measure(bench: Bench) -> None:
    bench.run(*bench.record(), bench.torch_python, bench.workload("rssm_train"), "--steps", 100)
    rows = []
    for view in (["--by-op"], ["--by-rank"], []):
        seconds, peak = time_report(bench, RECORDINGS, view)
        rows.append((" ".join(view) or "The overview", f"{seconds:.1f}", peak))
    print_table(
        f"Merging {RECORDINGS} copies of a recording of {bench.info()['samples']} samples",
        ["View", "Seconds", "Peak MiB"],
        rows,
    )
