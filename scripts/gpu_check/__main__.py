"""Checks sprof's GPU support on this machine's GPU. Set PYTHON to an interpreter with PyTorch."""

import argparse
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from gpu_check.plan import ROOT, plan
from gpu_check.runner import Outcome, Runner, SetupError
from gpu_check.tables import summarize

LARGEST_KEPT_BYTES = 1 << 20
TIME_TO_FINISH_S = 20


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/gpu-check", description=__doc__)
    add = parser.add_argument
    add("jobs", nargs="*", help="run only these, such as compute or lstm")
    add("-o", "--output", type=Path, default=Path("gpu-check-results"), help="folder for results")
    add("--sprof", type=Path, default=ROOT / "build/bin/sprof", help="the program to check")
    add("--minutes", type=float, default=8, help="limit for it all, before --soak is raised")
    add("--seconds", type=float, default=2, help="GPU work in each run of a CUDA kernel")
    add("--soak", type=float, default=30, metavar="SECONDS", help="length of the long run")
    args = parser.parse_args()
    known = {run.job for run in plan(args.seconds, args.soak)}
    if unknown := set(args.jobs) - known:
        parser.error(f"no such job: {', '.join(sorted(unknown))}; use {', '.join(sorted(known))}")
    if min(args.minutes, args.seconds, args.soak) <= 0:
        parser.error("--minutes, --seconds and --soak must be above zero")
    args.minutes += max(0, args.soak - parser.get_default("soak")) / 60
    return args


def keep_details(folder: Path, archive: Path) -> None:
    with tarfile.open(archive, "w:gz") as kept:
        for path in sorted(folder.iterdir()):
            if path.is_file() and (
                path.suffix != ".data" or path.stat().st_size <= LARGEST_KEPT_BYTES
            ):
                kept.add(path, f"details/{path.name}")


def check(args: argparse.Namespace, folder: Path) -> bool:
    start = time.monotonic()
    runs = [run for run in plan(args.seconds, args.soak) if run.job in args.jobs or not args.jobs]
    runner = Runner(args.sprof.resolve(), folder, start + 60 * args.minutes - TIME_TO_FINISH_S)
    machine = runner.prepare(with_torch=any(run.needs_torch for run in runs))
    args.output.mkdir(parents=True, exist_ok=True)
    outcomes: dict[str, Outcome] = {}
    try:
        for run in runs:
            outcome = outcomes[run.name] = runner.make(run)
            state = outcome.failure or outcome.not_run or "ran"
            print(f"{time.monotonic() - start:4.0f} s  {run.name}: {state}", file=sys.stderr)
    finally:
        keep_details(folder, args.output / "details.tar.gz")
        text, passed = summarize(machine, outcomes)
        (args.output / "results.md").write_text(text)
        print(f"{text}\nThis, the logs and the recordings are in {args.output}")
    return passed and all(run.is_optional or not outcomes[run.name].not_run for run in runs)


def main() -> int:
    args = parse_arguments()
    try:
        with tempfile.TemporaryDirectory(prefix="sprof-gpu-check-") as folder:
            return 0 if check(args, Path(folder)) else 1
    except (SetupError, OSError) as error:
        print(f"gpu-check: {error}", file=sys.stderr)
        return 2


sys.exit(main())
