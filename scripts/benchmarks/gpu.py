"""What sprof itself spends on kernel launches, measured on the stand-in CUDA of tests/cuda.

No GPU takes part, so none of this says what CUPTI or a real job would pay.
"""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from benchmarks.bench import MIB, PYTHON, ROOT, Bench, Command, mean_with_interval, print_table

LONG_RUN_LAUNCHES = 50_000_000
COST_LAUNCHES = 10_000_000
COST_ROUNDS = 6

# The launcher is far faster than a real one, so it waits for a buffer where CUPTI would drop.
LAUNCHER = """
import json, sys, time
from standin import Cuda

launches, kernel_ns = map(int, sys.argv[1:])
cuda = Cuda(wait_for_buffers=1)
kernels = [cuda.kernel(f"kernel_{n}") for n in range(100)]

def resident():
    with open("/proc/self/statm") as file:
        return 4096 * int(file.read().split()[1])

cuda.launch_many(kernels, launches // 10, kernel_ns)
early, thread_s, process_s = resident(), time.thread_time(), time.process_time()
rest = launches - launches // 10
cuda.launch_many(kernels, rest, kernel_ns)
print(json.dumps({
    "thread_ns": 1e9 * (time.thread_time() - thread_s) / rest,
    "process_ns": 1e9 * (time.process_time() - process_s) / rest,
    "early": early,
    "late": resident(),
}), flush=True)
cuda.synchronize()
"""

TWO_LINES = """
from standin import Cuda

cuda = Cuda()
kernel = cuda.kernel("shared")

def rare():
    cuda.launch(kernel, 150_000)

def frequent():
    cuda.launch(kernel, 100_000)

for _ in range(60_000):
    cuda.synchronize()
    rare()
    for _ in range(3):
        frequent()
cuda.synchronize()
"""


def standin(bench: Bench) -> Path:
    return bench.directory / "cuda"


def run_job(bench: Bench, prefix: Command, program: str, *arguments: object) -> list[Any]:
    """The lines of JSON that the job prints. The stand-in's truth is the last."""
    job = ["env", f"PYTHONPATH={standin(bench)}", PYTHON, "-c", program, *arguments]
    lines = bench.run(*prefix, *job).splitlines()
    printed = [json.loads(line) for line in lines if line.startswith("{")]
    if not printed or printed[-1].get("violations") != []:
        raise RuntimeError(f"the job failed, or CUPTI was misused: {lines}")
    return printed


def report(bench: Bench, *options: str) -> Any:
    return json.loads(bench.run(bench.sprof, "report", *options, "--format", "json"))


def long_run(bench: Bench) -> None:
    alone, _ = run_job(bench, bench.record("--gpu", "off"), LAUNCHER, 1_000_000, 100)
    job, truth = run_job(bench, bench.record("--gpu", "pc"), LAUNCHER, LONG_RUN_LAUNCHES, 100)
    [device] = truth["devices"]
    table, info = report(bench, "--by-kernel"), bench.info()
    rows = [row for row in table["rows"] if row["calls"]]
    found = {row["name"]: (row["calls"], round(1e9 * row["duration_s"])) for row in rows}
    true = {name: (each["calls"], each["ns"]) for name, each in device["kernels"].items()}
    added = [f"{(job[when] - alone['late']) / MIB:.1f}" for when in ("early", "late")]
    print_table(
        f"{LONG_RUN_LAUNCHES:,} launches with PC sampling, on the stand-in (no GPU)",
        ["What", "Measured"],
        [
            ("Added to the job, after a tenth and at the end", f"{' and '.join(added)} MiB"),
            ("Recorder peak", f"{info['recorder_peak_bytes'] // MIB} MiB"),
            ("Recorder CPU", f"{1e9 * info['recorder_cpu_s'] / LONG_RUN_LAUNCHES:.0f} ns a launch"),
            ("File size", f"{info['file_bytes'] / MIB:.1f} MiB"),
            ("Launches counted", f"{sum(calls for calls, _ in found.values()):,}"),
            (
                "Kernels whose calls and time are exact",
                f"{sum(found.get(name) == true[name] for name in true)} of {len(true)}",
            ),
            ("Busy time less the truth", f"{round(1e9 * table['total_s']) - device['busy_ns']} ns"),
            (
                "PC samples less the truth",
                sum(row["pc_samples"] for row in rows) - sum(s["count"] for s in device["samples"]),
            ),
        ],
    )


def launch_cost(bench: Bench) -> None:
    """Against a client that takes the same callbacks and records and does nothing with them."""
    client = f"CUDA_INJECTION64_PATH={standin(bench)}/libplain_client.so"
    prefixes = [[*bench.record("--gpu", "off"), "env", client], bench.record("--gpu", "time")]
    pairs = [
        [run_job(bench, prefix, LAUNCHER, COST_LAUNCHES, 1)[0] for prefix in prefixes]
        for _ in range(COST_ROUNDS)
    ]
    print_table(
        "sprof's CPU time for each launch on the stand-in (no GPU), sampled launches included",
        ["Where", "ns"],
        [
            (where, mean_with_interval([ours[key] - base[key] for base, ours in pairs]))
            for where, key in [("The launching thread", "thread_ns"), ("All the job", "process_ns")]
        ],
    )


def line_shares(bench: Bench) -> None:
    run_job(bench, bench.record("--gpu", "time"), TWO_LINES)
    rows = {row["name"]: row for row in report(bench, "--metric", "gpu", "--by-symbol")["rows"]}
    print_table(
        "Two lines that launch one kernel for 27 s on the stand-in (no GPU)",
        ["Line", "True share", "Measured"],
        [
            (name, f"{share:.1%}", f"{rows[name]['total_percent']:.1f}%")
            for name, share in [("rare", 1 / 3), ("frequent", 2 / 3)]
        ],
    )


def measure(bench: Bench) -> None:
    built = ROOT / "build/tests/bin/cuda"
    if not built.exists():
        print("\nSkipped the GPU section: it needs the tests, built with CUPTI's headers.")
        return
    shutil.copytree(built, standin(bench), dirs_exist_ok=True)
    subprocess.run(["chmod", "-R", "a+rX", standin(bench)], check=True)
    long_run(bench)
    launch_cost(bench)
    line_shares(bench)
