"""Is `--gpu auto` right, cheap and harmless? These runs must fit in the first three minutes."""

import re
from collections.abc import Iterator

from gpu_check import catalog as jobs
from gpu_check.check import Check, Verdict
from gpu_check.judges import (
    agrees,
    all_of,
    busy_matches_events,
    delivers,
    delivery,
    duration_check,
    handover_checks,
    line_pattern,
    own_profiler_sees_kernels,
    shares,
    small_slowdown,
)
from gpu_check.runs import Outcome


def stacks_match_events(run: Outcome) -> Verdict:
    return agrees(run.profile.seconds_under(r";measured \("), run.printed["cuda_event_s"], 0.1)


def backward_has_its_kernels(run: Outcome) -> Verdict:
    line = line_pattern(jobs.RSSM.arguments[0], "loss.backward()")
    nodes_s = run.profile.seconds_under(r"Backward\d")
    under_line_s = run.profile.seconds_under(rf"{line}.*Backward\d")
    return under_line_s >= 0.95 * nodes_s > 0, f"{under_line_s:.3f} s of {nodes_s:.3f} s"


def loader_tops_idle_time(run: Outcome) -> Verdict:
    rows, [device] = run.profile.views["--gpu-idle"]["rows"], run.profile.devices
    top = max(rows, key=lambda row: row["self_s"])
    # A line has a row for each thing that it does: this one also starts the workers.
    line = line_pattern("loader_job.py", "line: loader")
    on_line = [row for row in rows if re.search(line, row["name"])]
    found = sum(row["self_s"] for row in on_line) / device["wall_s"]
    true = run.printed["waited_s"] / device["wall_s"]
    passed = top in on_line and abs(found - true) <= 0.03
    return passed, f"{found:.0%} for {true:.0%}; the top row is {top['name']}"


def has_every_compiled_step(run: Outcome) -> Verdict:
    # Inductor tries each kernel out too.
    least = run.printed["least_calls"]
    found = {name: run.profile.kernel(name).calls for name in least}
    counts = ((found[name] >= least[name], f"{found[name]} for {least[name]}") for name in least)
    return all_of(delivers(run), *counts)


def kernel_checks() -> Iterator[Check]:
    for run in (jobs.COMPUTE.run("auto"), jobs.MEMORY.run("auto")):
        yield delivery(run)
        yield Check("busy within 3% of CUDA events", [run], busy_matches_events)
        yield small_slowdown(run)
    graph = jobs.GRAPH.run("auto")
    yield delivery(graph)
    yield shares("the replay has the time", graph, "compute_bound", {r"replay \(": 1}, 0.02)


def model_checks() -> Iterator[Check]:
    resnet, rssm = jobs.RESNET.run("auto"), jobs.RSSM.run("auto")
    yield delivery(resnet)
    yield Check("stacks under measured() within 10% of CUDA events", [resnet], stacks_match_events)
    yield small_slowdown(resnet)
    yield delivery(jobs.LSTM.run("auto"))
    yield delivery(rssm)
    yield Check("backward's kernels belong to its line", [rssm], backward_has_its_kernels)


def process_checks() -> Iterator[Check]:
    loader, block = jobs.LOADER.run("auto"), jobs.NOTEBOOK.run(None)
    yield delivery(loader)
    yield Check("the loader's line has the idle time, to 3 points", [loader], loader_tops_idle_time)
    yield Check("no record is lost to os._exit", [jobs.FORKED_RANK.run("auto")], delivers)
    yield duration_check(jobs.DURATION.run("auto"))
    yield Check("the block's kernels, and no others", [block], delivers)
    yield Check("torch.profiler works after the block", [block], own_profiler_sees_kernels)


def checks() -> Iterator[Check]:
    yield from kernel_checks()
    yield from model_checks()
    yield from handover_checks(jobs.PROFILER.run("auto"))
    graph, compiled = jobs.CUDA_GRAPH.run("auto"), jobs.COMPILE.run("auto")
    yield Check("a slow capture survives, and every replay counts", [graph], delivers)
    replay = line_pattern("cuda_graph_job.py", "line: replay")
    yield shares("the replay has the time", graph, "sin_kernel_cuda", {replay: 1}, 0.05)
    yield from process_checks()
    yield Check("every step counts, with CUDA graphs too", [compiled], has_every_compiled_step)
    stack = line_pattern("compile_job.py", "line: plain") + r".*\[compiled graph\]"
    what = "kernels stand under their line and [compiled graph]"
    yield shares(what, compiled, r"triton_\w*sin\w*", {stack: 1}, 0.1)
