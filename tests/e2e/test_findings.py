"""Every finding has a job that shows it and a cured twin that does not."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from conftest import TESTS
from gpu_harness import marked_lines, standin_folder
from harness import SYSTEM_PYTHON, share_tolerance

LINES = marked_lines((TESTS / "programs/troubles.py").read_text())


def findings_of(sprof, *command, **others):
    sprof.record(*command, options=["-F", 249], **others)
    return {finding["id"]: finding for finding in sprof.table()["findings"]}


def check_twins(sprof, finding, where, *launcher, **others):
    command = [*launcher, sprof.program("troubles.py"), finding]
    assert finding not in findings_of(sprof, *command, "cured", **others)
    found = findings_of(sprof, *command, **others)

    assert finding in found, sprof.run("report").stdout
    assert (f"troubles.py:{LINES[where]})" if where in LINES else where) in found[finding]["where"]
    assert 0 < found[finding]["seconds"] <= sprof.info()["duration_s"]
    return found[finding]


@pytest.mark.parametrize(
    ("finding", "where"),
    [
        ("gc", "gc"),
        ("gil-contention", "compute"),
        ("page-faults", "page_faults"),
        ("oversubscribed", "compute"),
    ],
)
def test_trouble_in_plain_python(sprof, finding, where):
    found = check_twins(sprof.unprivileged(), finding, where, SYSTEM_PYTHON)

    assert sprof.stacks("--metric", "wall", "--focus", found["focus"])


def test_cpu_throttled(privileged):
    mount = (
        "mount -t tmpfs none /sys/fs/cgroup && echo nr_periods 1 >/sys/fs/cgroup/cpu.stat"
        ' && exec "$@"'
    )
    contained = replace(privileged, prefix=("unshare", "--mount", "sh", "-c", mount, "sh"))
    found = check_twins(contained, "cpu-throttled", "compute", SYSTEM_PYTHON)

    assert "CPU limit" in found["advice"]


@pytest.mark.parametrize(
    ("finding", "where"),
    [("gpu-sync", "Cuda.read_back"), ("gpu-idle", "gpu_idle"), ("one-time-init", "Cuda.create")],
)
def test_trouble_with_the_gpu(sprof, finding, where):
    path = f"{standin_folder(sprof)}:{sprof.install}/lib/sprof/python"
    check_twins(sprof.unprivileged(), finding, where, SYSTEM_PYTHON, env={"PYTHONPATH": path})


@pytest.mark.parametrize(
    ("finding", "where"), [("dataloader-bound", "compute"), ("profiler-active", "profiler_active")]
)
def test_trouble_in_pytorch(sprof, torch_python, finding, where):
    check_twins(sprof.unprivileged(), finding, where, torch_python)


def test_the_straggler_is_named_with_its_line(sprof, torch_python):
    torchrun = [Path(torch_python).with_name("torchrun"), "--nproc-per-node", 2]
    torchrun += ["--master-addr", "127.0.0.1", "--master-port", 0]
    env = {"GLOO_SOCKET_IFNAME": "lo"}
    found = check_twins(sprof.unprivileged(), "straggler", "straggler", *torchrun, env=env)
    ranks = sprof.rows("--by-rank")

    assert "rank 1" in found["evidence"]
    assert [name for name, row in ranks.items() if row["straggler"]] == ["rank 1"]
    assert f"troubles.py:{LINES['straggler']})" in ranks["rank 1"]["line"]
    assert ranks["rank 0"]["collective_s"] > ranks["rank 1"]["collective_s"] + 1


def test_starting_workers_each_epoch_comes_first(sprof, torch_python):
    user = sprof.unprivileged()
    command = [torch_python, sprof.workload("spawn_loader"), "--epochs", 2, "--rows", 2000]
    assert "worker-startup" not in findings_of(user, *command, "--persistent")
    run = user.record(*command)
    first = sprof.table()["findings"][0]
    truth = json.loads(run.stdout)["wall_s"]["start_epoch"]
    starting = sprof.stacks("--metric", "wall").having(r";start_epoch \(")
    caller = sprof.table("--callers", r"Pickler\.dump", "--thread", "main")["rows"][0]

    assert (first["id"], first["source"]) == ("worker-startup", "return iter(loader)")
    assert "persistent_workers" in first["advice"]
    assert re.search(r"sprof: worker-startup: .* spawn_loader.py:29", run.stderr)
    assert starting.seconds == pytest.approx(truth, abs=0.05 * truth)
    assert (
        starting.having(r"\[wait: pipe\]").seconds > starting.having(r"Pickler\.dump").seconds > 0
    )
    assert (caller["function"], caller["line"]) == ("start_epoch", 29)


def test_a_tiny_batch_is_overhead_bound(sprof, any_torch_python):
    user = sprof.unprivileged()
    command = ["env", "OMP_NUM_THREADS=1", any_torch_python, sprof.workload("lstm_step")]
    assert "overhead-bound" not in findings_of(user, *command, "--batch", 256, "--steps", 300)
    run = user.record(*command, "--steps", 4000, options=["-F", 249])
    overview = sprof.table()
    steady = overview["steady_state"]
    phases = {row["name"]: row for row in overview["phases"]}
    found = {finding["id"]: finding for finding in overview["findings"]}
    loop_s = json.loads(run.stdout)["loop_s"]

    assert "lstm(sample, memory)" in found["overhead-bound"]["source"]
    assert abs(steady["to_s"] - steady["from_s"] - loop_s) < max(0.05 * loop_s, 0.1)
    assert phases["import"]["startup_s"] > 10 * phases["import"]["steady_s"]
    assert phases["forward"]["share"] > 0.85 - share_tolerance(0.85, steady["samples"])
    assert len(sprof.run("report", env={"COLUMNS": "100"}).stdout.splitlines()) <= 45


def test_too_few_samples_is_said_outright(sprof):
    sprof.record(SYSTEM_PYTHON, "-c", "sum(range(3_000_000))")

    assert "Too few samples" in sprof.run("report").stdout
    assert sprof.table()["findings"] == []
