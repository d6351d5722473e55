"""Real PyTorch jobs, as an unprivileged user."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from harness import share_tolerance

# A second thread's speed would depend on what else the machine is doing.
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def assert_sampled_whole(sprof):
    info = sprof.info()
    assert not sprof.stacks().having(r"\[unknown Python code\]")
    assert info["lost_samples"] == 0
    assert info["cut_native_stacks"] <= 2 + info["samples"] / 1000
    # The noise is that of the system time, which is about a tenth.
    error = info["sampled_cpu_s"] / info["actual_cpu_s"] - 1
    assert abs(error) < share_tolerance(0.1, info["samples"])


def assert_same_leading_operators(sprof, torch_python, workload, function):
    command = [torch_python, sprof.program("op_tables.py"), sprof.workload(workload)]
    output = subprocess.run(command, env=ONE_THREAD, check=True, capture_output=True).stdout
    traced = {name: us for name, us in json.loads(output).items() if name.startswith("aten::")}
    theirs = sorted(traced, key=traced.get, reverse=True)
    table = sprof.table("--by-op", "--focus", f"^{function}$")
    ours = [row["name"] for row in table["rows"] if row["kind"] == "operator"]

    assert set(ours[:2]) <= set(theirs[:4]), (ours, theirs)
    assert set(theirs[:2]) <= set(ours[:4]), (ours, theirs)
    for part in ("rows", "host-time"):
        assert sum(row["self_s"] for row in table[part]) == pytest.approx(table["total_s"])
    assert table["host-time"][0]["name"] == "arithmetic"


def test_inference(sprof, torch_python):
    command = [torch_python, sprof.workload("resnet_infer"), "--steps", 80]
    run = sprof.unprivileged().record(*command, options=["-F", 249], env=ONE_THREAD)
    measured = sprof.stacks("--metric", "wall", "--thread", "main").having(r";measured \(")
    modules = sprof.table("--by-module", "--focus", "^measured$")["rows"]
    loop_s = json.loads(run.stdout)["loop_s"]

    assert_sampled_whole(sprof)
    assert_same_leading_operators(sprof, torch_python, "resnet_infer", "measured")
    assert 0.98 * loop_s < measured.seconds < 1.02 * loop_s
    assert measured.having(r"Conv2d\.forward .*;aten::conv2d;.*dnnl.*;\[JIT code\]")
    assert not measured.having(r"wrap_kernel_functor|VariableType|at::_ops")
    assert sprof.stacks("--all-frames").having(r"at::_ops::conv2d::call;c10::impl::wrap_kernel")
    assert [(row["name"], row["depth"]) for row in modules[:4]] == [
        ("ResNet", 0),
        ("Sequential", 1),
        ("BasicBlock", 2),
        ("Conv2d", 3),
    ]
    layers = {row["caller"] for row in modules if (row["name"], row["depth"]) == ("Sequential", 1)}
    assert len(layers) == 4


def test_training(sprof, any_torch_python):
    command = [any_torch_python, sprof.workload("rssm_train"), "--steps", 10]
    sprof.unprivileged().record(*command, options=["-F", 249], env=ONE_THREAD)
    table = sprof.table("--by-module", "--per", 11)
    modules = {row["name"]: row for row in reversed(table["rows"])}
    phases = {row["name"]: row["share"] for row in sprof.table()["phases"]}

    assert_sampled_whole(sprof)
    assert_same_leading_operators(sprof, any_torch_python, "rssm_train", "train_step")
    assert sprof.stacks().having(r"train_step .*;Linear\.forward .*;aten::linear;.*aten::addmm;")
    assert sum(row["self_s"] for row in table["rows"]) == pytest.approx(table["total_s"])
    assert "rssm_train.py:33" in modules["GRUCell"]["caller"]
    assert modules["AddmmBackward0"]["forward_op"] == "aten::addmm"
    assert modules["[backward]"]["self_s"] == 0
    assert modules["GRUCell"]["total_ms_per"] == pytest.approx(
        modules["GRUCell"]["total_s"] / 0.011
    )
    assert min(phases["forward"], phases["backward"]) > 0.2 > phases["optimizer"] > 0


def test_operators_are_named_as_the_headers_name_them(sprof, torch_python):
    [headers] = Path(torch_python).parents[1].glob("lib/*/site-packages/torch/include/ATen/ops")
    pattern = re.compile(r'struct TORCH_API (\w+) \{.*?name(?: =|,) "(.*?)"', re.DOTALL)
    truth = dict(
        match for path in headers.glob("*_ops.h") for match in pattern.findall(path.read_text())
    )
    table = Path(__file__).parents[2] / "report/frameworks/aten_operators.txt"
    names = subprocess.run(
        [sprof.program("operator_names")], input="\n".join(truth), capture_output=True, text=True
    ).stdout.split()
    wrong = {symbol for symbol, name in zip(truth, names, strict=True) if truth[symbol] != name}

    assert len(truth) > 2000
    # In another version than the table's, a few are guessed.
    assert len(wrong) < len(truth) / 100, "run scripts/list_aten_operators.py"
    assert not wrong & {"add__Tensor", "max_dim", "max_pool2d_with_indices", "_to_copy", "to_dtype"}
    version = next(headers.parents[3].glob("torch-*.dist-info")).stem.removeprefix("torch-")
    if version in table.read_text().split():
        assert not wrong


def test_torchrun_ranks_and_their_workers(sprof, torch_python):
    torchrun = Path(torch_python).with_name("torchrun")
    options = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", 0]
    env = {"GLOO_SOCKET_IFNAME": "lo"}
    sprof.unprivileged().record(torchrun, *options, sprof.program("ranks.py"), env=env)

    assert list(sprof.rows("--by-rank")) == ["[no rank]", "rank 1", "rank 0"]
    for rank in (0, 1):
        stacks = sprof.stacks("--rank", rank)
        assert stacks.having(r"train .*;Tensor\.backward ")
        assert stacks.having(r"_worker_loop .*;Noise\.__getitem__ ")
