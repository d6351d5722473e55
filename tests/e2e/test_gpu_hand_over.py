"""CUPTI serves one client, and the job's own profiler wins."""

import re

import pytest
from gpu_harness import job_with, record, standin_folder
from gpu_torch_harness import record_torch, torch_environment
from install_harness import PRELUDE, run_script

LOAD_CLIENT = "client = ctypes.CDLL(str(HERE / 'libplain_client.so'))"
START_CLIENT = "client.InitializeInjection()"


def client_counts(output):
    launches, _, records, *_ = map(int, re.search("client: (.*)", output)[1].split())
    return launches, records


@pytest.mark.parametrize(
    ("loaded", "mode", "version"),
    [("before", "auto", 130001), ("after", "pc", 130001), ("after", "auto", 130000)],
)
def test_a_client_in_the_job_gets_all_and_sprof_keeps_the_rest(sprof, loaded, mode, version):
    # The last kernel is still running when the client comes.
    steps = ["work(30)", "cuda.launch(kernel, 100_000_000)", LOAD_CLIENT, START_CLIENT]
    program = job_with(*steps, "work(70, 5_000_000)", version=version)
    early = f"; {LOAD_CLIENT}" if loaded == "before" else ""
    job = record(sprof, f"    import ctypes{early}" + program, "--gpu", mode, "-F", "499")

    assert client_counts(job.stdout) == (70, 70)
    if version == 130000:  # It gets one flush from each client, and so no wait.
        assert (job.totals(), job.counts["risky_flushes"]) == ({"work": (30, 6_000_000)}, 2)
    else:
        assert job.totals() == {"work": (31, 106_000_000)}
    job.assert_says("the job's own profiler")
    job.assert_times_add_up()
    assert job.table["devices"][0]["unseen_s"] >= 0.35
    assert sprof.stacks().having(r";work \(.*\[GPU sync\]").seconds > 0


def test_a_client_that_looks_functions_up_by_name(sprof):
    steps = [
        "import ctypes; work()",
        "callback = ctypes.CFUNCTYPE(None)(print)",
        "print('subscribed', cuda.cupti.cuptiSubscribe(byref(c_void_p()), callback, None))",
        "work()",
    ]
    job = record(sprof, job_with(*steps))

    assert "subscribed 0" in job.stdout
    assert job.totals() == {"work": (50, 10_000_000)}


@pytest.mark.parametrize("version", [130000, 130001])
def test_a_client_that_comes_after_the_recording_costs_it_nothing(sprof, version):
    steps = ["import ctypes", "work(300, 10_000_000)", LOAD_CLIENT, START_CLIENT, "work(70)"]
    job = record(sprof, job_with(*steps, version=version), "--duration", "0.3s")

    assert client_counts(job.stdout) == (70, 70)
    assert "own profiler" not in job.stderr


def test_a_later_block_does_not_take_cupti_back(user):
    program = f"""
sys.path.append({str(standin_folder(user))!r})
import ctypes
from standin import *
cuda = Cuda()
kernel = cuda.kernel("work")
with sprof.profile("first"):
    cuda.launch_many([kernel], 5, 1000)
{LOAD_CLIENT}; {START_CLIENT}
with sprof.profile("second"):
    cuda.launch_many([kernel], 7, 1000)
    cuda.synchronize()
"""
    result = run_script(user, PRELUDE + program)

    assert "violation:" not in result.stderr
    assert client_counts(result.stdout) == (7, 7)
    assert user.rows("first", "--by-kernel")["work"]["calls"] == 5
    assert "own profiler" in " ".join(user.table("second", "--by-kernel")["warnings"])


def test_torch_profiler_receives_its_records(sprof, torch_python):
    script = sprof.directory / "traced.py"
    script.write_text("""
import torch
from torch.profiler import ProfilerActivity, profile
x = torch.ones(512, 512, device="cuda")
for _ in range(20): x.sin()
for turn in range(2):
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as trace:
        for _ in range(30): x.cos()
        torch.cuda.synchronize()
    kernels = [e for e in trace.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    print("traced", sum("cos" in e.name and e.device_time > 0 for e in kernels))
""")
    job = record_torch(sprof, torch_python, script)

    assert job.stdout.count("traced 30\n") == 2, job.stdout
    calls = {
        op: sum(n for name, (n, _) in job.totals().items() if f"{op}_kernel" in name)
        for op in ("sin", "cos")
    }
    assert calls == {"sin": 20, "cos": 0}
    job.assert_says("the job's own profiler")
    job.assert_times_add_up()
    assert job.table["devices"][0]["unseen_s"] > 0


@pytest.mark.parametrize("activity", ["CPU", "CUDA"])
def test_a_first_block_in_torch_profilers_warm_up(user, torch_python, activity):
    program = f"""
import torch
from torch.profiler import ProfilerActivity, profile, schedule
x = torch.ones(512, 512, device="cuda")
plan = schedule(wait=0, warmup=1, active=1)
with profile(activities=[ProfilerActivity.{activity}], schedule=plan) as trace:
    with sprof.profile("block"):
        x.sin()
    trace.step()
    for _ in range(30): x.cos()
    torch.cuda.synchronize()
kernels = [e for e in trace.events() if e.device_type == torch.autograd.DeviceType.CUDA]
print("traced", sum("cos" in e.name for e in kernels))
"""
    result = run_script(
        user, PRELUDE + program, torch_python, env=torch_environment(user, torch_python)
    )

    table = user.table("block", "--by-kernel")
    assert "violation:" not in result.stderr
    assert f"traced {30 if activity == 'CUDA' else 0}\n" in result.stdout
    assert len(table["rows"]) == (activity == "CPU")
    assert ("own profiler" in " ".join(table["warnings"])) == (activity == "CUDA")
