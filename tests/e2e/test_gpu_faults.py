"""Whatever goes wrong, the job runs on, sprof keeps what still works, and it says what does not."""

import re
import signal
import subprocess

import pytest
from gpu_harness import job_with, real_cupti, record, record_pcs, standin_folder, truths, write_job

pytestmark = pytest.mark.full

PC_CALLS = [
    f"cuptiPCSampling{name}"
    for name in (
        "Enable",
        "GetNumStallReasons",
        "GetStallReasons",
        "SetConfigurationAttribute",
        "GetData",
    )
]
NO_PERMISSION, HARDWARE_BUSY, NOT_INITIALIZED, INVALID_CONTEXT = 35, 26, 15, 3


def assert_cpu_only(sprof, job, words):
    job.assert_says(words)
    assert job.true_totals() != {}
    assert job.table["rows"] == []
    assert sprof.stacks().having(r"job\.py").seconds > 0


def test_auto_is_silent_and_loads_nothing_without_cuda(sprof):
    job = record(sprof, "print('sprof-gpu' in open('/proc/self/maps').read())")

    assert job.stdout == "False\n"
    assert not re.search("gpu|cuda|cupti", job.stderr + sprof.run("report").stdout, re.IGNORECASE)


@pytest.mark.parametrize("mode", ["time", "pc"])
def test_an_explicit_mode_says_why_it_has_nothing(sprof, mode):
    record(sprof, "", "--gpu", mode).assert_says("no process of the job initialized CUDA")
    record(sprof, "Cuda()", "--gpu", mode).assert_says("ran nothing on a GPU")


def test_cuda_with_no_device(sprof):
    program = "try:\n    Cuda(devices=0)\nexcept RuntimeError as error:\n    print(error)"
    job = record(sprof, program, "--gpu", "time")

    assert "CUDA error 100" in job.stdout
    job.assert_says("--gpu time recorded nothing")


def test_off_loads_nothing(sprof):
    job = record(sprof, job_with(), "--gpu", "off")

    assert job.counts["injections"] == 0
    assert job.table["rows"] == []


def test_another_injected_tool_is_left_alone(sprof):
    other = {"CUDA_INJECTION64_PATH": str(standin_folder(sprof) / "libplain_client.so")}

    assert "client: 50 " in record(sprof, job_with(), **other).stdout
    command, environment = write_job(sprof, job_with())
    refused = sprof.record(*command, options=("--gpu", "pc"), env=environment | other, status=125)
    assert "already names another tool" in refused.stderr


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"other_subscriber": 1}, "another tool has CUPTI"),
        ({"version": 17}, "older than that of CUDA 12.1"),
        ({"failing": {"cuptiSubscribe": NOT_INITIALIZED}}, "CUPTI_ERROR_NOT_INITIALIZED"),
    ],
    ids=str,
)
def test_cupti_that_cannot_be_used(sprof, settings, words):
    assert_cpu_only(sprof, record(sprof, job_with("work(500)", **settings), "-F", "499"), words)


@pytest.mark.parametrize("library", ["/nowhere/libcupti.so.13", "libm.so.6"])
def test_a_wrong_cupti_is_named(sprof, library):
    job = record(sprof, job_with("work(500)", cupti=None), "-F", "499", SPROF_CUPTI=library)

    assert_cpu_only(sprof, job, "no usable libcupti")


def test_cupti_is_loaded_if_the_job_has_none(sprof):
    library = str(standin_folder(sprof) / "libcupti.so.13")

    record(sprof, job_with(cupti=None), SPROF_CUPTI=library).assert_exact()


def test_the_real_cupti_with_no_driver(sprof):
    program = f"""
        import ctypes
        ctypes.CDLL("{real_cupti(sprof)}")
        print(ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection())
    """
    job = record(sprof, program, CUDA_VISIBLE_DEVICES="")

    assert job.stdout == "1\n"
    job.assert_says("the GPU is not profiled: CUPTI did not start (")


def test_the_library_does_nothing_without_sprof(sprof):
    command, environment = write_job(sprof, job_with())
    environment["CUDA_INJECTION64_PATH"] = str(sprof.install / "lib/sprof/libsprof-gpu.so")

    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

    assert truths(result.stdout)[0]["counts"] == {"injections": 1}
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        *(({"failing": {call: NO_PERMISSION}}, "needs permission") for call in PC_CALLS),
        ({"failing": {PC_CALLS[0]: 40}}, "needs permission"),
        ({"failing": {PC_CALLS[0]: HARDWARE_BUSY}}, "another process or context is sampling"),
        ({"failing": {PC_CALLS[3]: 999}}, "CUPTI_ERROR_UNKNOWN"),
        ({"refused_attribute": 4}, "PC sampling failed"),
        ({"no_stall_reasons": 1}, "lists no stall reasons"),
        ({"compute_capability": 70}, "needs compute capability 7.5"),
    ],
    ids=str,
)
def test_without_pc_sampling_kernel_times_stay(sprof, settings, words):
    job = record_pcs(sprof, job_with(**settings))

    job.assert_exact()
    job.assert_says(words)
    assert job.counts["sampling_enables"] == job.counts["sampling_disables"]


def test_without_tracing_pc_samples_stay(sprof):
    job = record_pcs(sprof, job_with(failing={"cuptiActivityEnable": 14}))

    job.assert_samples_exact()
    job.assert_says("GPU kernels are not timed")


@pytest.mark.parametrize("buffer", ["hardware", "scratch"])
def test_a_full_sample_buffer(sprof, buffer):
    steps = [f"cuda.set({buffer}_buffer_full=1)", "work_until('overflows')", "work()"]
    job = record_pcs(sprof, job_with("work()", *steps))

    job.assert_exact()
    if buffer == "hardware":
        job.assert_says("lost to a full buffer")
    else:
        job.assert_samples_exact()


@pytest.mark.parametrize("setting", ["zero_times_every", "backward_times_every"])
def test_records_with_bad_times_are_counted_and_left_out(sprof, setting):
    job = record(sprof, job_with("work(100)", **{setting: 7}), "--gpu", "time")

    assert job.totals() == job.true_totals("delivered_") == {"work": (86, 86 * 200_000)}
    job.assert_says("14 GPU records had no valid times")


def test_dropped_records_are_counted(sprof):
    job = record(sprof, job_with("work(100)", drop_records_every=10), "--gpu", "time")

    assert job.totals() == job.true_totals("delivered_")
    job.assert_says("10 records dropped")


@pytest.mark.parametrize("version", [24, 130001])
def test_an_exhausted_pool(sprof, version):
    # CUPTI holds a buffer for each launch while the first one runs. The old one crashes if refused.
    steps = ["cuda.launch(kernel, 500_000_000)", "work(600, 1000)"]
    job = record(sprof, job_with(*steps, version=version, records_per_buffer=1), "--gpu", "time")

    [(calls, _)] = job.totals().values()
    dropped = re.search(r"([\d,]+) records dropped", job.stderr)
    accounted = calls + (int(dropped[1].replace(",", "")) if dropped else 0)
    # Records that sprof gives up are counted by their bytes, and those that CUPTI drops exactly.
    assert accounted == pytest.approx(601, rel=0.05 if version < 27 else 0)
    assert version < 27 or job.counts["declined_buffers"] > 0


@pytest.mark.parametrize(
    "cause",
    [
        "cuda.set(records_stop=1)",
        "cuda.set(sampling_stops_records=1)",
    ],
)
def test_records_that_stop_arriving(sprof, cause):
    # A step usually ends by reading its loss, and that copy's record may still come.
    steps = ["work_until('flushes')", cause, "work(2000, 1000)", "cuda.read_back(100)"]
    job = record_pcs(sprof, job_with(*steps))

    assert job.totals() == job.true_totals("delivered_") != job.true_totals()
    job.assert_says("kernel records stopped while launches went on")


def test_cupti_is_left_alone_after_a_fatal_error(sprof):
    steps = ["work_until('flushes')", "cuda.cupti.standin_fatal_error()", "work(1500, 1_000_000)"]
    job = record(sprof, job_with(*steps))

    # A buffer that came just before cannot be read any more.
    assert 0 < job.totals()["work"][0] <= job.true_totals("delivered_")["work"][0]
    job.assert_says("CUPTI shut itself down")
    assert job.table["devices"][0]["unseen_s"] >= 1.5


def test_a_jump_of_the_clock(sprof):
    steps = ["work_until('flushes')", "cuda.set(clock_shift_ns=3600 * 10**9)", "work()"]
    job = record(sprof, job_with(*steps), "--gpu", "time")

    job.assert_exact()
    job.assert_says("clock jumped")
    assert job.table["devices"][0]["wall_s"] < 600


def test_exit_with_kernels_in_flight(sprof):
    job = record_pcs(
        sprof, job_with("work()", "cuda.launch(kernel, 3600 * 10**9)", "sys.exit(3)"), status=3
    )

    assert job.totals() == {"work": (50, 50 * 200_000)}
    job.assert_says("1 GPU record had no valid times")


def test_a_context_that_is_gone_at_exit(sprof):
    steps = [
        f"cuda.fail('cuptiPCSampling{call}', {INVALID_CONTEXT})" for call in ("GetData", "Disable")
    ]

    record_pcs(sprof, job_with("work()", *steps)).assert_exact()


def test_a_disable_that_hangs_does_not_keep_the_job(sprof):
    job = record_pcs(sprof, job_with("work()", "sys.exit(7)", disable_hangs=1), status=7)

    job.assert_exact()
    job.assert_says("CUPTI did not finish")
    assert "killed" not in job.stderr


def test_a_kill_loses_only_the_last_moments_and_says_so(sprof):
    steps = ["work_until('flushes')", "cuda.print_truth()", "work_until('flushes', 2)"]
    steps += ["work(1, 100_000_000)", "os.kill(os.getpid(), 9)"]
    job = record_pcs(sprof, job_with(*steps), status=-signal.SIGKILL)

    assert job.rows["work"]["calls"] >= job.true_totals()["work"][0]
    assert job.rows["work"]["pc_samples"] > 0
    job.assert_says("as it was killed")
    assert 0.1 <= job.table["devices"][0]["unseen_s"] < job.table["devices"][0]["wall_s"]


@pytest.mark.parametrize("mode", ["auto", "pc"])
def test_a_forked_rank_that_skips_exit_handlers_loses_nothing(sprof, mode):
    program = "    if os.fork(): sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))"
    program += job_with("work()", "cuda.print_truth()", "os._exit(5)")
    job = record(sprof, program, "--gpu", mode, status=5)

    job.assert_exact()
    job.assert_nothing_missing()


def test_the_cupti_that_crashes_in_a_flush_is_never_flushed(sprof):
    job = record(sprof, job_with("work(1000)", "work(3, 100_000_000)", version=130000))

    assert job.counts["risky_flushes"] == 0
    assert 0 < job.totals()["work"][0] <= job.true_totals("delivered_")["work"][0]
    job.assert_says("nvidia-cuda-cupti==13.0.85")
    [device] = job.table["devices"]
    assert device["busy_s"] + device["unseen_s"] >= 0.5

    # Nor is tracing turned off, which can deadlock it.
    record(sprof, job_with("work(1000, 3_500_000)", version=130000), "--duration", "0.3s")


def test_a_forked_child_leaves_cupti_alone(sprof):
    # libc's exit runs the exit handlers, as a DataLoader worker's may.
    child = "[os.fork() or (time.sleep(0.1), ctypes.CDLL(None).exit(0)) for _ in range(3)]"
    wait = "assert [os.wait()[1] for _ in range(3)] == [0, 0, 0]"
    job = record_pcs(sprof, job_with("import ctypes", "work()", child, wait, "work()"))

    job.assert_exact()
    job.assert_samples_exact()


def test_the_job_runs_on_when_sprof_is_killed(sprof):
    steps = ["work()", "os.kill(os.getppid(), 9)", "work(600_000, 1)", "print('finished')"]
    command, environment = write_job(sprof, job_with(*steps))

    result = sprof.unprivileged().record(*command, env=environment, status=-signal.SIGKILL)

    assert "finished" in result.stdout
    assert truths(result.stdout)[0]["violations"] == []
