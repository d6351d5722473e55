"""Real PyTorch jobs, as an unprivileged user."""

import json
from pathlib import Path

import pytest
from harness import share_tolerance


@pytest.mark.parametrize(
    ("workload", "arguments", "expected"),
    [
        ("rssm_train", ["--steps", 10], r"train_step .*;Linear\.forward .*;at::_ops::addmm::call"),
        ("lstm_step", ["--steps", 4000], r"run_policy .*;LSTM\.forward .*;at::native::lstm"),
        ("resnet_infer", ["--steps", 40], r"measured .*;Conv2d\.forward .*dnnl.*;\[JIT code\]"),
    ],
)
def test_workloads_are_sampled_whole(sprof, torch_python, workload, arguments, expected):
    sprof.unprivileged().record(torch_python, sprof.workload(workload), *arguments)
    info = sprof.info()
    stacks = sprof.stacks()

    assert stacks.having(expected)
    assert not stacks.having(r"\[unknown Python code\]")
    assert info["lost_samples"] == 0
    assert info["cut_native_stacks"] <= 2 + info["samples"] / 1000
    # The noise is that of the system time, which is about a tenth.
    error = info["sampled_cpu_s"] / info["actual_cpu_s"] - 1
    assert abs(error) < share_tolerance(0.1, info["samples"])


def test_starting_workers_is_told_apart_into_pickling_and_waiting(sprof, torch_python):
    run = sprof.unprivileged().record(torch_python, sprof.workload("spawn_loader"), "--epochs", 1)
    truth = json.loads(run.stdout)["wall_s"]["start_epoch"]
    starting = sprof.stacks("--metric", "wall").having(r";start_epoch \(")
    caller = sprof.table("--callers", r"Pickler\.dump", "--metric", "wall")["rows"][0]

    assert starting.seconds == pytest.approx(truth, rel=0.05)
    assert (
        starting.having(r"\[wait: pipe\]").seconds > starting.having(r"Pickler\.dump").seconds > 0
    )
    assert (caller["function"], caller["line"]) == ("start_epoch", 29)


def test_torchrun_ranks_and_their_workers(sprof, torch_python):
    torchrun = Path(torch_python).with_name("torchrun")
    options = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", 0]
    env = {"GLOO_SOCKET_IFNAME": "lo"}
    sprof.unprivileged().record(torchrun, *options, sprof.program("ranks.py"), env=env)

    for rank in (0, 1):
        stacks = sprof.stacks("--rank", rank)
        assert stacks.having(r"train .*;Tensor\.backward ")
        assert stacks.having(r"_worker_loop .*;Noise\.__getitem__ ")
