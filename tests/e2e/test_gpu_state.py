"""What a GPU says of itself, through the stand-in NVML of tests/cuda/nvml."""

import base64
import gzip
import json
import re
import textwrap
from pathlib import Path

import pytest
from conftest import lacks
from gpu_harness import record, standin_folder, write_job
from harness import wait_until

pytestmark = pytest.mark.full

UUID = "a0a1a2a3-a4a5-a6a7-a8a9-aaabacadae{:02x}"
GPU, SECOND = (f"GPU-{UUID.format(device)}" for device in range(2))
GIB = 2**30
# As in nvml.h.
POWER_CAP, HW_SLOWDOWN, HW_THERMAL = 0x4, 0x8, 0x40
NO_PERMISSION, NO_FUNCTION, GPU_IS_LOST, MISMATCH = 4, 13, 15, 18
# Above any pid of this machine.
HOST_PID = 2**23

HEALTHY = {
    "memory_used": 61 * GIB,
    "memory_total": 80 * GIB,
    "clock": 1410,
    "max_clock": 1980,
    "reasons": POWER_CAP,
    "power": 690_000,
    "limit": 700_000,
    "default_limit": 700_000,
    "temperature": 71,
    "utilization": 99,
    "gpm": 1,
    "sm": 87.5,
    "tensor": 42.0,
}

PRELUDE = f"""
import json
GPU, SECOND, HEALTHY, GIB, HOST_PID = {(GPU, SECOND, HEALTHY, GIB, HOST_PID)!r}

def play(devices, **calls):
    with open("next.json", "w") as file:
        json.dump(dict(devices=devices, calls=calls), file)
    os.rename("next.json", "nvml.json")

def work(cuda, seconds):
    kernel = cuda.kernel("gemm")
    for _ in range(round(seconds / 0.05)):
        cuda.launch(kernel, ns=50_000_000)
        time.sleep(0.05)
    cuda.synchronize()

def await_nvml():
    while not os.path.exists("nvml.pid"):
        time.sleep(0.05)
"""


def nvml_folder(sprof):
    folder = standin_folder(sprof) / "nvml"
    return str(folder) if folder.exists() else lacks("a build with NVML's header")


def run(sprof, program, *options, **variables):
    program = PRELUDE + textwrap.dedent(program)
    return record(sprof, program, *options, LD_LIBRARY_PATH=nvml_folder(sprof), **variables)


def notices(job):
    return [warning for warning in job.table["warnings"] if "NVML" in warning]


def text_of(user, *arguments):
    return " ".join(user.run("report", *arguments).stdout.split())


def data_of_page(user):
    user.run("report", "-o", "page.html")
    packed = re.search(r'id="json".*?>(.*?)<', (user.directory / "page.html").read_text())[1]
    return gzip.decompress(base64.b64decode(packed)).decode()


def test_a_healthy_gpu_at_its_power_cap(user):
    job = run(
        user,
        """
        play({GPU: HEALTHY | dict(processes=[[os.getpid(), GIB]])})
        work(Cuda(), 4.5)
        """,
    )
    expected = {
        "peak_memory_bytes": 61 * GIB,
        "total_memory_bytes": 80 * GIB,
        "sm_clock_mhz": 1410,
        "max_sm_clock_mhz": 1980,
        "power_w": 690,
        "power_limit_w": 700,
        "default_power_limit_w": 700,
        "peak_temperature_c": 71,
        "utilization": 0.99,
        "sm_activity": 0.875,
        "tensor_activity": 0.42,
        "power_cap_share": 1,
        "thermal_slowdown_share": 0,
        "shared_share": 0,
    }
    overview = user.table()
    for [device] in (job.table["devices"], overview["gpu_state"]):
        assert {key: device[key] for key in expected} == pytest.approx(expected)
        assert device["readings"] >= 3
    [device] = job.table["devices"]
    assert device["readings"] <= device["wall_s"] * 1.1 + 1
    assert user.table("--by-kernel", "--from", "2s")["devices"][0]["readings"] < device["readings"]
    assert notices(job) == []
    assert not {"gpu-throttled", "gpu-shared"} & {each["id"] for each in overview["findings"]}
    for text in (text_of(user), text_of(user, "--by-kernel"), data_of_page(user)):
        assert "1410 of 1980 MHz, 690 of 700 W" in text
        assert "SMs active 88%, tensor cores 42%" in text
        assert "at its power limit in 100% of readings" in text


def test_a_hot_gpu_with_a_neighbour(user):
    run(
        user,
        f"""
        hot = HEALTHY | dict(clock=495, reasons={HW_SLOWDOWN | HW_THERMAL}, temperature=93)
        hot["processes"] = [[1, 20 * GIB], [os.getpid(), GIB]]
        hot["busy"] = [[1, 40], [os.getpid(), 30]]
        play({{GPU: hot}}, nvmlDeviceGetCurrentClocksEventReasons={NO_FUNCTION})
        work(Cuda(), 4.5)
        """,
    )
    overview = user.table()
    steady = overview["steady_state"]
    busy = overview["gpu_busy_share"] * (steady["to_s"] - steady["from_s"])
    found = {finding["id"]: finding for finding in overview["findings"]}
    assert found["gpu-throttled"]["seconds"] == pytest.approx(0.75 * busy, rel=0.1)
    assert "495 of 1980 MHz, and reached 93 °C" in found["gpu-throttled"]["evidence"]
    assert "fans" in found["gpu-throttled"]["advice"]
    assert found["gpu-shared"]["seconds"] == pytest.approx(0.4 * busy, rel=0.1)
    assert "1 process outside this job" in found["gpu-shared"]["evidence"]
    assert overview["gpu_state"][0]["others_memory_bytes"] == 20 * GIB


@pytest.mark.parametrize(
    ("listed", "others"),
    [
        ("[os.getpid(), rank, helper.pid]", None),
        ("[HOST_PID, HOST_PID + 1]", None),
        ("[HOST_PID, HOST_PID + 1, HOST_PID + 2]", 1),
    ],
    ids=["ranks and a worker", "in a container", "in a container, with a neighbour"],
)
def test_the_jobs_own_processes_are_no_neighbours(user, listed, others):
    job = run(
        user,
        f"""
        import subprocess
        play({{GPU: HEALTHY}})
        done, tell = os.pipe()
        rank = os.fork()
        cuda = Cuda()
        work(cuda, 1)
        if rank:
            helper = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
            play({{GPU: HEALTHY | dict(processes=[[pid, GIB] for pid in {listed}])}})
            work(cuda, 3)
            play({{GPU: HEALTHY}})
            os.write(tell, b".")
            os.waitpid(rank, 0)
        else:
            os.read(done, 1)
        """,
    )
    [device] = job.table["devices"]
    assert (device["other_processes"], device["shared_share"]) == (others, others or 0)


def test_what_a_device_does_not_offer_is_absent(user):
    job = run(
        user,
        f"""
        whole = dict(clock=1200, gpm=1)
        instance = dict(parent="GPU-whole", instance=3, memory_used=GIB, memory_total=9 * GIB, sm=5)
        devices = {{"GPU-whole": whole, "MIG" + GPU[3:]: instance, SECOND: dict(temperature=0)}}
        play(devices, nvmlDeviceGetPowerUsage={NO_PERMISSION})
        cuda = Cuda(devices=2)
        work(cuda, 0.1)
        cuda.use_device(1)
        work(cuda, 2.5)
        """,
    )
    instance, bare = sorted(job.table["devices"], key=lambda device: device["uuid"])
    assert (instance["total_memory_bytes"], instance["sm_clock_mhz"]) == (9 * GIB, 1200)
    assert instance["sm_activity"] == pytest.approx(0.05)
    for key in ("power_w", "tensor_activity", "utilization", "power_cap_share", "shared_share"):
        assert instance[key] is None
    assert (bare["peak_temperature_c"], bare["sm_clock_mhz"]) == (0, None)
    assert notices(job) == []
    assert "1200 MHz" in text_of(user, "--by-kernel")


@pytest.mark.parametrize(
    ("script", "seconds", "cause"),
    [
        (f"{{}}, nvmlInit_v2={MISMATCH}", 1, "did not start (Driver/library version mismatch)"),
        ("{}", 1, "cannot open a GPU that CUDA uses (Not Found)"),
        (f"{{GPU: HEALTHY}}, nvmlDeviceGetClockInfo={GPU_IS_LOST}", 2, "(GPU is lost)"),
        ("{GPU: HEALTHY}, nvmlGpmSampleGet='crash'", 1, "crashed"),
        ("{GPU: HEALTHY}, nvmlDeviceGetPowerUsage='hang'", 7, "no answer"),
    ],
    ids=["mismatch", "unknown device", "lost", "crash", "hang"],
)
def test_a_failure_costs_one_notice(user, script, seconds, cause):
    job = run(
        user,
        f"""
        play({script})
        cuda = Cuda()
        work(cuda, 0.2)
        await_nvml()
        time.sleep({seconds})
        """,
    )
    job.assert_exact()
    job.assert_says(cause)
    [notice] = notices(job)
    assert "nvidia-smi" in notice
    assert job.stderr.count("readings of the GPU's") == 1
    assert job.table["devices"][0]["readings"] == 0
    assert user.stacks("--metric", "wall").having("work")
    assert_reader_is_gone(user)


def assert_reader_is_gone(user):
    status = Path("/proc", (user.directory / "nvml.pid").read_text(), "status")

    def is_gone():
        try:
            return "State:\tZ" in status.read_text()
        except OSError:
            return True

    wait_until(is_gone)


def test_a_hung_reader_ends_with_a_recorder_that_is_killed(user):
    program = "play({}, nvmlInit_v2='hang'); work(Cuda(), 0.1); await_nvml(); time.sleep(0.2)\n"
    command, environment = write_job(user, PRELUDE + program + "os.kill(os.getppid(), 9)")
    user.record(*command, env=environment | {"LD_LIBRARY_PATH": nvml_folder(user)}, status=-9)
    assert_reader_is_gone(user)


@pytest.mark.parametrize(
    ("program", "variables"),
    [("time.sleep(0.5)", {}), ("work(Cuda(), 0.5)", {"SPROF_NVML": "off"})],
    ids=["no GPU", "off"],
)
def test_nvml_is_loaded_only_when_wanted(user, program, variables):
    job = run(user, f"play({{GPU: HEALTHY}}); {program}", **variables)
    assert not (user.directory / "nvml.pid").exists()
    assert notices(job) == []


def test_a_library_that_is_named_and_missing(user):
    run(user, "work(Cuda(), 1.5)", SPROF_NVML="/no/nvml.so").assert_says("/no/nvml.so: cannot open")


@pytest.mark.parametrize(
    ("calls", "status", "found"),
    [({}, "ok", "memory, clocks"), ({"nvmlInit_v2": MISMATCH}, "missing", "version mismatch")],
)
def test_doctor_asks_nvml(user, calls, status, found):
    script = {"devices": {GPU: HEALTHY}, "calls": calls}
    (user.directory / "nvml.json").write_text(json.dumps(script))
    environment = {"LD_LIBRARY_PATH": f"{standin_folder(user)}:{nvml_folder(user)}"}
    checks = json.loads(user.run("doctor", "--format", "json", env=environment).stdout)["checks"]
    [check] = (check for check in checks if check["name"] == "NVML")
    assert check["status"] == status
    assert found in check["found"]
