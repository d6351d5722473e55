"""PyTorch's CUDA build, unchanged, on the stand-in runtime and driver."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from conftest import TESTS
from gpu_harness import Recorded, marked_lines, to_ns, truths
from gpu_torch_harness import record_torch, torch_environment
from harness import SYSTEM_PYTHON, Sprof, Stacks

TRAINING_LINES = marked_lines((TESTS / "programs/cuda_training.py").read_text())
LOOP_LINES = marked_lines((TESTS / "programs/cuda_loops.py").read_text())
HALF_PRODUCT = "nvjet_tst_128x128_64x6_2x1_v_bz_NNT"


def at(name):
    return rf"cuda_training\.py:{TRAINING_LINES[name]}\)"


@dataclass(frozen=True)
class Training:
    sprof: Sprof
    recorded: Recorded
    facts: dict  # What the job printed.
    gpu: Stacks
    wall: Stacks


@pytest.fixture(scope="module")
def training(install, torch_python):
    directory = Path(tempfile.mkdtemp(dir=install))
    directory.chmod(0o777)
    sprof = Sprof(install, directory)
    program = sprof.program("cuda_training.py")
    recorded = record_torch(sprof, torch_python, program, options=["-F", 499])
    stacks = (sprof.stacks("--metric", metric) for metric in ("gpu", "wall"))
    return Training(sprof, recorded, json.loads(recorded.stdout.splitlines()[0]), *stacks)


def findings(sprof):
    return {finding["id"]: finding for finding in sprof.table()["findings"]}


def test_calls_and_durations_are_the_true_ones(training):
    [device] = training.recorded.table["devices"]

    training.recorded.assert_exact()
    training.recorded.assert_nothing_missing()
    assert to_ns(device["busy_s"]) == training.recorded.truth["devices"][0]["busy_ns"]


@pytest.mark.parametrize(
    ("model", "call"),
    [
        ("mlp", r"Linear\.forward .*;aten::addmm;.*;cublas\w+;.*;sm80_xmma_gemm"),
        ("mlp", r"ReLU\.forward .*;aten::relu;.*cudaLaunchKernel;.*;at::native::vectorized_elem"),
        ("cnn", r"Conv2d\.forward .*;aten::cudnn_convolution;.*;cudnnBackendExecute;.*_fprop_"),
        ("lstm", r"LSTM\.forward .*;aten::_cudnn_rnn;.*;cudnnRNNForward;.*;elemWiseRNNcell"),
        ("transformer", r"LayerNorm\.forward .*;aten::native_layer_norm;.*layer_norm_kernel"),
    ],
    ids=["linear", "relu", "convolution", "lstm", "layer-norm"],
)
def test_a_launch_stack_runs_from_the_users_line_to_the_kernel(training, model, call):
    stacks = training.gpu.having(rf";{model} \(.*{call}")

    assert stacks.having(at("forward")).having(r";\[GPU launch\];") == stacks != []


def test_backward_kernels_belong_to_the_backward_line(training):
    of_line = training.gpu.having(at("backward"))
    of_gradients = training.gpu.having(r"\[GPU launch\];[^;]*(_dgrad_|_wgrad_|_bp1|bn_bw_)")
    threads = training.sprof.table("--by-thread", "--metric", "gpu")["rows"]
    [engine] = (row for row in threads if row["name"].startswith("pt_autograd_0"))
    modules = training.sprof.rows("--by-module", "--metric", "gpu")

    assert of_gradients.having(at("backward") + r".*;\w+Backward0;") == of_gradients != []
    assert not of_line.having("_fprop_|multi_tensor_apply")
    assert training.gpu.having(at("step") + ".*multi_tensor_apply")
    # The transformer has a line of its own, whose few launches may be sampled with a large weight.
    of_lines = training.gpu.having(r"cuda_training\.py:\d+\);Tensor\.backward ")
    assert of_lines.seconds == pytest.approx(modules["[backward]"]["total_s"], rel=0.01)
    # The calling thread launches only the fill of the first gradient.
    assert of_lines.seconds == pytest.approx(engine["self_s"], rel=0.05)


def test_waiting_for_the_autograd_thread_is_not_the_engines_work(training):
    modules = training.sprof.rows("--by-module", "--metric", "wall", "--thread", "main")

    assert modules["[autograd queue]"]["total_s"] > 0.5 * modules["[backward]"]["total_s"]


@pytest.mark.parametrize(
    ("line", "label"),
    [("item", "GPU (sync|copy call)"), ("synchronize", "GPU sync"), ("cpu", "GPU copy call")],
    ids=["item", "synchronize", "cpu"],
)
def test_waits_for_the_gpu_are_labelled(training, line, label):
    stacks = training.wall.having(at(line))
    product_s = training.recorded.rows[HALF_PRODUCT]["mean_s"]

    assert stacks.having(rf";cuda\w+;\[{label}\]").seconds > 0.7 * stacks.seconds > 0.2 * product_s


def test_copies_and_fills_on_the_device_are_no_waits(training):
    table = training.sprof.table("--by-op", "--focus", "^copy_on_device$")
    doing = {row["name"]: row["self_s"] for row in table["host-time"]}

    assert doing["GPU launches and driver"] > 0.2 * table["total_s"]
    assert "waiting for the GPU" not in doing


def test_events_agree_with_the_kernels_between_them(training):
    products = training.recorded.rows[HALF_PRODUCT]

    assert products["calls"] == 3
    assert products["duration_s"] < training.facts["event_s"] < 2 * products["duration_s"]


def test_a_graphs_kernels_belong_to_its_replay(training):
    [cosine] = (row for name, row in training.recorded.rows.items() if "cos_kernel" in name)
    replayed = training.gpu.having(at("replay") + ".*;cudaGraphLaunch;.*cos_kernel")

    assert cosine["calls"] == training.facts["replays"]
    assert replayed.seconds == pytest.approx(cosine["duration_s"], rel=0.01)


def test_forked_loader_workers_are_sampled_and_leave_the_gpu_alone(training):
    assert training.facts["pinned_batches"] == 16
    assert training.recorded.truth["pid"] == training.facts["pid"]
    assert training.recorded.counts["injections"] == 1
    assert training.wall.having("_worker_loop")
    assert not training.gpu.having("_worker_loop")


def test_only_uploads_are_copying_to_device(training):
    copying = training.sprof.stacks("--metric", "wall", "--phase", "copying")

    assert copying.having(at("upload"))
    assert training.wall.having(at("cast"))
    assert training.wall.having(at("cpu"))
    assert not copying.having(f"{at('cast')}|{at('cpu')}|{at('item')}|;copy_on_device ")


def test_a_small_lstm_is_overhead_bound(sprof, torch_python):
    arguments = ["--device", "cuda", "--steps", 15_000]
    record_torch(sprof, torch_python, sprof.workload("lstm_step"), *arguments).assert_exact()
    table = sprof.table()
    found = findings(sprof)

    assert found["overhead-bound"]["source"] == "output, memory = lstm(sample, memory)"
    assert f"busy for only {table['gpu_busy_share']:.0%} " in found["overhead-bound"]["evidence"]
    assert "CUDA graphs" in found["overhead-bound"]["advice"]
    assert "gpu-sync" not in found


def test_a_loop_that_keeps_the_gpu_busy_has_no_gpu_finding(sprof, torch_python):
    record_torch(sprof, torch_python, sprof.program("cuda_loops.py"), "overlapped")

    assert sprof.table()["gpu_busy_share"] > 0.8
    assert not findings(sprof).keys() & {"overhead-bound", "gpu-sync", "gpu-idle"}


def test_taking_turns_with_the_gpu_is_blamed_on_the_sync(sprof, torch_python):
    record_torch(sprof, torch_python, sprof.program("cuda_loops.py"), "in_turns")
    found = findings(sprof)

    assert found["gpu-sync"]["where"].endswith(f"cuda_loops.py:{LOOP_LINES['item']})")
    assert "overhead-bound" not in found


def test_the_standins_settings_come_from_the_environment(sprof, torch_python):
    program = "import ctypes; ctypes.CDLL(None).cudaSetDevice(0)"

    def run(**settings):
        environment = torch_environment(sprof, torch_python, **settings)
        command = [SYSTEM_PYTHON, "-c", program]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    [truth] = truths(run(version=27, devices=3).stdout)
    assert len(truth["devices"]) == 3
    assert "cannot set gpus" in run(gpus=3).stderr
