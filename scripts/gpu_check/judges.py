"""Judgements that several groups make."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from gpu_check.check import Check, NotProvokedError, Verdict
from gpu_check.jobs.native import RECORDED_S
from gpu_check.runs import JOBS, Outcome, Run

HANDOVER_NOTE = "the job's own profiler"


def line_pattern(file: str | Path, mark: str) -> str:
    """Matches FILE:LINE for the one line that ends in `mark`. A bare name is of a file in jobs/."""
    path = JOBS / file
    [number] = (n for n, line in enumerate(path.read_text().splitlines(), 1) if line.endswith(mark))
    return rf"{re.escape(path.name)}:{number}\b"


def all_of(*verdicts: Verdict) -> Verdict:
    return all(passed for passed, _ in verdicts), "; ".join(detail for _, detail in verdicts)


def says(run: Outcome, words: str) -> Verdict:
    found = [note for note in run.profile.notes if words in note]
    return bool(found), found[0] if found else f'no notice has "{words}"'


def delivers(run: Outcome, *, samples: bool = False) -> Verdict:
    """There are records, as many of each kernel as the job says, and PC samples only if wanted."""
    profile = run.profile
    calls = sum(kernel.calls for kernel in profile.kernels.values())
    wrong = [
        f"{profile.kernel(name).calls} of {expected} calls of {name}"
        for name, expected in run.printed.get("calls", {}).items()
        if profile.kernel(name).calls != expected
    ]
    passed = calls > 0 and not wrong and (profile.samples > 0) == samples
    return passed, "; ".join([f"{calls} records, {profile.samples} PC samples", *wrong])


def delivery(run: Run) -> Check:
    if run.mode == "pc":
        return Check("kernel times and PC samples", [run], partial(delivers, samples=True))
    return Check("kernel times, and no PC samples", [run], delivers)


def agrees(measured_s: float, true_s: float, tolerance: float) -> Verdict:
    error = measured_s / true_s - 1
    return abs(error) <= tolerance, f"{measured_s:.3f} s against {true_s:.3f} s: {error:+.1%}"


def busy_matches_events(run: Outcome) -> Verdict:
    # The job also zeroes its array, before the events.
    kernels_s = sum(run.profile.kernel(name).seconds for name in run.printed["calls"])
    return agrees(kernels_s, run.printed["loop_s"], 0.03)


def costs(base: Outcome, run: Outcome, *, limit: float | None = None) -> Verdict:
    slowdown = run.printed["loop_s"] / base.printed["loop_s"] - 1
    detail = f"{slowdown:+.1%} on {base.printed['loop_s']:.3f} s"
    return None if limit is None else slowdown <= limit, detail


def small_slowdown(run: Run) -> Check:
    what = "at most 2% slower than with no sprof"
    return Check(what, [run.job.run(None), run], partial(costs, limit=0.02))


def device_memory(base: Outcome, run: Outcome) -> Verdict:
    return None, f"{run.printed['gpu_mib'] - base.printed['gpu_mib']:.0f} MiB"


def shares(what: str, run: Run, kernel: str, wanted: Mapping[str, float], slack: float) -> Check:
    """The kernel's time lies under each pattern in the share that `wanted` gives it."""

    def judge(outcome: Outcome) -> Verdict:
        found = {pattern: outcome.profile.share_under(pattern, kernel) for pattern in wanted}
        passed = all(abs(found[pattern] - share) <= slack for pattern, share in wanted.items())
        return passed, ", ".join(f"{found[each]:.0%} for {wanted[each]:.0%}" for each in wanted)

    return Check(what, [run], judge)


def stays_flat(run: Outcome, *, figure: str, unit: str, growth: float, factor: float) -> Verdict:
    early, late = (run.printed[when][figure] for when in ("early", "late"))
    return late <= early * factor + growth, f"{early:.1f} to {late:.1f} {unit}"


def soak_checks(run: Run) -> Iterator[Check]:
    yield delivery(run)
    for what, figure, unit, growth, factor in [
        ("host memory grows by under 16 MiB", "host_mib", "MiB", 16, 1),
        ("device memory grows by under 16 MiB", "gpu_mib", "MiB", 16, 1),
        ("other threads' CPU time does not grow", "background_us", "us a call", 0.5, 1.5),
    ]:
        judge = partial(stays_flat, figure=figure, unit=unit, growth=growth, factor=factor)
        yield Check(what, [run], judge)


def ends_on_time(run: Outcome) -> Verdict:
    found_s, true_s = run.profile.kernel("compute_bound").seconds, run.printed["recorded_work_s"]
    if true_s < 1:
        raise NotProvokedError("CUDA took nearly all of the duration to start")
    # The job's clock starts after Python has.
    return abs(found_s - true_s) <= 0.5, f"{found_s:.2f} s of kernels for {true_s:.2f} s"


def duration_check(run: Run) -> Check:
    return Check(f"the job runs on, and its first {RECORDED_S} s are kept", [run], ends_on_time)


def own_profiler_sees_kernels(run: Outcome) -> Verdict:
    traced, launched = run.printed["traced"], run.printed["launched_under_profiler"]
    return traced == launched, f"{traced} of {launched} kernel events"


def counts_the_gap(run: Outcome) -> Verdict:
    [device] = run.profile.devices
    unseen_s, least_s = device["unseen_s"], run.printed["since_profiler_began_s"]
    return all_of(
        says(run, HANDOVER_NOTE),
        (unseen_s >= 0.9 * least_s, f"{unseen_s:.2f} s unseen, of at least {least_s:.2f} s"),
    )


def keeps_cpu_side(run: Outcome) -> Verdict:
    rows = run.profile.views["--by-symbol"]["rows"]
    found_s = sum(row["total_s"] for row in rows if row["name"] == "spin_afterwards")
    return agrees(found_s, run.printed["spin_s"], 0.3)


def handover_checks(run: Run) -> Iterator[Check]:
    earlier = partial(delivers, samples=run.mode == "pc")
    yield Check("torch.profiler gets its kernels", [run], own_profiler_sees_kernels)
    yield Check("sprof keeps the kernels from before", [run], earlier)
    yield Check("sprof says so, and counts the gap", [run], counts_the_gap)
    yield Check("sprof keeps the CPU side", [run], keeps_cpu_side)
