"""Checks sprof's GPU support on this machine's GPU. Set PYTHON to an interpreter with PyTorch."""

import argparse
import signal
import sys
import tempfile
import time
from pathlib import Path

from gpu_check.groups import all_runs, why_left_out
from gpu_check.results import Results
from gpu_check.runner import Runner, SetupError
from gpu_check.runs import ROOT, Lengths, Outcome
from gpu_check.tables import summarize

TIME_TO_FINISH_S = 10
SOAKS = sum("{soak}" in run.job.arguments for run in all_runs())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/gpu-check", description=__doc__)
    add = parser.add_argument
    add("jobs", nargs="*", help="run only these, such as compute or lstm")
    add("-o", "--output", type=Path, default=Path("gpu-check-results"), help="folder for results")
    add("--sprof", type=Path, default=ROOT / "build/bin/sprof", help="the program to check")
    add("--minutes", type=float, default=9, help="limit for it all, before --soak is raised")
    add("--seconds", type=float, default=Lengths.seconds, help="GPU work in a CUDA kernel's run")
    add("--soak", type=float, default=Lengths.soak, metavar="SECONDS", help="of each long run")
    args = parser.parse_args()
    known = {run.job.name for run in all_runs()}
    if unknown := set(args.jobs) - known:
        parser.error(f"no such job: {', '.join(sorted(unknown))}; use {', '.join(sorted(known))}")
    if min(args.minutes, args.seconds, args.soak) <= 0:
        parser.error("--minutes, --seconds and --soak must be above zero")
    args.minutes += SOAKS * max(0, args.soak - Lengths.soak) / 60
    return args


def check(args: argparse.Namespace, scratch: Path) -> bool:
    start = time.monotonic()
    left_out = {run.name: why for run in all_runs() if (why := why_left_out(run, args.jobs))}
    runs = [run for run in all_runs() if run.name not in left_out]
    deadline = start + 60 * args.minutes - TIME_TO_FINISH_S
    runner = Runner(args.sprof.resolve(), scratch, Lengths(args.seconds, args.soak), deadline)
    machine = runner.prepare(with_torch=any(run.job.needs_torch for run in runs))
    print(machine, file=sys.stderr)
    results = Results(args.output, machine)
    outcomes = results.outcomes
    outcomes |= {name: Outcome(not_run=why) for name, why in left_out.items()}
    try:
        for run in runs:
            results.write(scratch)
            outcomes[run.name] = runner.make(run)
            for line in results.settled_by(run.name):
                print(f"{time.monotonic() - start:4.0f} s  {line}", file=sys.stderr)
    finally:
        results.write(scratch)
        text, passed = summarize(machine, outcomes)
        print(f"{text}\nThis, the logs and the recordings are in {args.output}")
    return passed and all(run.is_optional or not outcomes[run.name].not_run for run in runs)


def main() -> int:
    args = parse_arguments()
    # A run has a session of its own, and would hold the GPU after we had been ended.
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        with tempfile.TemporaryDirectory(prefix="sprof-gpu-check-") as folder:
            return 0 if check(args, Path(folder)) else 1
    except (SetupError, OSError) as error:
        print(f"gpu-check: {error}", file=sys.stderr)
        return 2


sys.exit(main())
