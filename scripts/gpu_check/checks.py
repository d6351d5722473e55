"""Judges the runs. docs/gpu-check.md says what each group settles."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from gpu_check.plan import JOBS, MODES, NATIVE_JOBS, PARTS, PERIODS, SMALL_BUFFER_MIB, TORCH_JOBS
from gpu_check.runner import Outcome

PASS, FAIL, NOT_RUN, MEASURED = "pass", "FAIL", "not run", "measured"

MEMORY_STALL = "stall: global memory"
EXIT_NOTE, OVERFLOW_NOTE = "CUPTI did not finish", "lost to a full buffer"

Verdict = tuple[bool | None, str]  # None where there is a figure and no target.


@dataclass(frozen=True)
class Check:
    group: str
    what: str
    runs: tuple[str, ...]
    judge: Callable[..., Verdict]  # Takes the outcomes of `runs`.

    def result(self, outcomes: Mapping[str, Outcome]) -> tuple[str, str]:
        needed = {name: outcomes.get(name, Outcome(not_run="left out")) for name in self.runs}
        for name, outcome in needed.items():
            if outcome.failure:
                return FAIL, f"{name}: {outcome.failure}"
        for outcome in needed.values():
            if outcome.not_run:
                return NOT_RUN, outcome.not_run
        passed, detail = self.judge(*needed.values())
        return {True: PASS, False: FAIL, None: MEASURED}[passed], detail


def line_pattern(file: str, mark: str) -> str:
    """Matches the frame of the line that ends in the comment `line: MARK`."""
    lines = (JOBS / file).read_text().splitlines()
    [number] = (n for n, line in enumerate(lines, 1) if line.endswith(f"line: {mark}"))
    return rf"{re.escape(file)}:{number}\)"


def delivers(run: Outcome, *, samples: bool) -> Verdict:
    profile = run.profile
    calls = sum(kernel.calls for kernel in profile.kernels.values())
    wrong = [
        f"{profile.kernel(name).calls} of {expected} calls of {name}"
        for name, expected in run.printed.get("calls", {}).items()
        if profile.kernel(name).calls != expected
    ]
    passed = calls > 0 and not wrong and (profile.samples > 0) == samples
    return passed, "; ".join([f"{calls} records, {profile.samples} PC samples", *wrong])


def agrees(measured_s: float, events_s: float, tolerance: float) -> Verdict:
    error = measured_s / events_s - 1
    return abs(error) <= tolerance, f"{measured_s:.3f} s against {events_s:.3f} s: {error:+.1%}"


def busy_matches_events(run: Outcome) -> Verdict:
    # The job also zeroes its array, before the events.
    kernels_s = sum(run.profile.kernel(name).seconds for name in run.printed["calls"])
    return agrees(kernels_s, run.printed["loop_s"], 0.03)


def stacks_match_events(run: Outcome) -> Verdict:
    return agrees(run.profile.seconds_under(r";measured \("), run.printed["cuda_event_s"], 0.1)


def slowdown(base: Outcome, run: Outcome) -> float:
    return float(run.printed["loop_s"] / base.printed["loop_s"] - 1)


def costs(base: Outcome, run: Outcome, *, limit: float | None = None) -> Verdict:
    return None if limit is None else slowdown(base, run) <= limit, f"{slowdown(base, run):+.1%}"


def has_shares(run: Outcome, *, kernel: str, shares: Mapping[str, float], slack: float) -> Verdict:
    found = {pattern: run.profile.share_under(pattern, kernel) for pattern in shares}
    passed = all(abs(found[pattern] - share) <= slack for pattern, share in shares.items())
    return passed, ", ".join(f"{found[each]:.0%} for {shares[each]:.0%}" for each in shares)


def samples_follow_time(run: Outcome) -> Verdict:
    brief, long = run.profile.kernel("brief"), run.profile.kernel("compute_bound")
    if not long.samples or not long.seconds:
        return False, "no PC samples" if long.seconds else "no kernel times"
    by_samples = brief.samples / (brief.samples + long.samples)
    by_time = brief.seconds / (brief.seconds + long.seconds)
    detail = f"brief kernels have {by_samples:.0%} of {run.profile.samples} samples"
    return abs(by_samples - by_time) <= 0.1, f"{detail} and {by_time:.0%} of the time"


def device_memory(base: Outcome, run: Outcome) -> Verdict:
    return None, f"{run.printed['gpu_mib'] - base.printed['gpu_mib']:.0f} MiB"


def stays_flat(run: Outcome, *, figure: str, unit: str, growth: float, factor: float) -> Verdict:
    early, late = (run.printed[when][figure] for when in ("early", "late"))
    return late <= early * factor + growth, f"{early:.1f} to {late:.1f} {unit}"


def keeps_kernel_times(run: Outcome) -> Verdict:
    calls = run.profile.kernel("compute_bound").calls
    return calls > 0, " ".join([f"{calls} records.", *run.profile.notes])


def samples_or_explains(run: Outcome) -> Verdict:
    has_times, detail = keeps_kernel_times(run)
    if run.profile.samples:
        return has_times, "this machine lets anyone sample"
    return has_times and any("permission" in note for note in run.profile.notes), detail


def delivery_checks() -> Iterator[Check]:
    group = "1. Delivery"
    for job in (*NATIVE_JOBS, *TORCH_JOBS):
        for mode in MODES[1:]:
            wanted = "kernel times" if mode == "time" else "kernel times and PC samples"
            judge = partial(delivers, samples=mode != "time")
            yield Check(group, f"{job}, {mode}: {wanted}", (f"{job}.{mode}",), judge)
    both = partial(delivers, samples=True)
    yield Check(group, "NCCL, auto: kernel times and PC samples", ("nccl.auto",), both)
    for job in ("memory", "compute"):
        for mode in ("time", "auto"):
            what = f"{job}, {mode}: busy within 3% of CUDA events"
            yield Check(group, what, (f"{job}.{mode}",), busy_matches_events)
    what = "resnet, time: stacks under measured() within 10% of CUDA events"
    yield Check(group, what, ("resnet.time",), stacks_match_events)
    load, major, minor = (line_pattern("kernels.cu", mark) for mark in ("load", "major", "minor"))
    expected: list[tuple[str, str, str, dict[str, float], float]] = [
        ("the load is the hot line", "memory.pc", "memory_bound", {load: 1}, 0.1),
        ("it stalls on memory", "memory.pc", "memory_bound", {MEMORY_STALL: 1}, 0.5),
        ("two lines share 3 to 1", "compute.pc", "compute_bound", {major: 0.75, minor: 0.25}, 0.05),
        ("the replay has the time", "graph.time", "compute_bound", {r"replay \(": 1}, 0.02),
        ("its hot line", "triton.pc", "iterate", {line_pattern("triton_job.py", "triton"): 1}, 0.3),
    ]
    for what, run, kernel, shares, slack in expected:
        judge = partial(has_shares, kernel=kernel, shares=shares, slack=slack)
        yield Check(group, f"{run.replace('.', ', ')}: {what}", (run,), judge)


def cost_checks() -> Iterator[Check]:
    group = "2. Cost"
    for job in ("memory", "compute"):
        for mode in ("time", "auto"):
            runs = (f"{job}.alone", f"{job}.{mode}")
            what = f"{job}, {mode}: at most 2% slower than with no sprof"
            yield Check(group, what, runs, partial(costs, limit=0.02))
    for job, bound in (("compute", "GPU-bound"), ("lstm", "launch-bound")):
        for part in PARTS:
            runs = (f"{job}.off", f"{job}.only-{part}")
            yield Check(group, f"{job} ({bound}): {part} alone, against off", runs, costs)
    for mode in ("time", "auto"):
        runs = ("compute.off", f"compute.{mode}")
        yield Check(group, f"device memory taken by {mode}", runs, device_memory)


def setting_checks() -> Iterator[Check]:
    variants = {f"period-{period}": f"a period of 2^{period} cycles" for period in PERIODS}
    variants["small-buffer"] = f"a hardware buffer of {SMALL_BUFFER_MIB} MiB"
    for variant, what in variants.items():
        what = f"{what}: brief kernels get their share"
        yield Check("3. Settings", what, (f"mixed.{variant}",), samples_follow_time)


def soak_checks() -> Iterator[Check]:
    group, runs = "4. Long run", ("soak.auto",)
    what = "every record is valid, and samples come while modules load and unload"
    yield Check(group, what, runs, partial(delivers, samples=True))
    for what, figure, unit, growth, factor in [
        ("host memory grows by under 16 MiB", "host_mib", "MiB", 16, 1),
        ("device memory grows by under 16 MiB", "gpu_mib", "MiB", 16, 1),
        ("other threads' CPU time does not grow", "background_us", "us a launch", 0.5, 1.5),
    ]:
        judge = partial(stays_flat, figure=figure, unit=unit, growth=growth, factor=factor)
        yield Check(group, what, runs, judge)


def ending_checks() -> Iterator[Check]:
    group = "5. Edges"

    def ends_cleanly(run: Outcome) -> Verdict:
        has_times, detail = keeps_kernel_times(run)
        return has_times and not any(EXIT_NOTE in note for note in run.profile.notes), detail

    def survives_overflow(run: Outcome) -> Verdict:
        passed, detail = ends_cleanly(run)
        if passed and not any(OVERFLOW_NOTE in note for note in run.profile.notes):
            return None, f"the buffer did not fill. {detail}"
        return passed, detail

    def runs_on(run: Outcome) -> Verdict:
        return "loop_s" in run.printed, " ".join(run.profile.notes)

    twins = {line_pattern("kernels.cu", f"{which}_twin"): 0.5 for which in ("first", "second")}
    told_apart = partial(has_shares, kernel="twin", shares=twins, slack=0.1)
    edges: list[tuple[str, str, Callable[[Outcome], Verdict]]] = [
        ("exit with kernels in flight", "abandon.pc", ends_cleanly),
        ("the same after a full hardware buffer", "abandon.overflow", survives_overflow),
        ("cubinCrc carries sprof's hash: twin cubins keep their lines", "twins.pc", told_apart),
        (
            "with no permission, times stay and a note says why",
            "compute.unprivileged",
            samples_or_explains,
        ),
        ("the job runs on with torch.profiler", "profiler.auto", runs_on),
    ]
    for what, run, judge in edges:
        yield Check(group, what, (run,), judge)


def all_checks() -> list[Check]:
    groups = (delivery_checks, cost_checks, setting_checks, soak_checks, ending_checks)
    return [check for group in groups for check in group()]
