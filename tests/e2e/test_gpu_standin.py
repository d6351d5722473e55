"""The stand-in itself: the other GPU tests are worth only as much as it is strict and exact."""

import re
import signal
import subprocess

import pytest
from gpu_harness import cupti_version, real_cupti, standin_folder, truths, write_job

JOB = """
    cuda = Cuda(cupti=HERE / "libcupti.so.13", **{settings})
    kernel = cuda.kernel("work", spots=[(16 * i, "long_scoreboard", 1) for i in range(3)])
    stream = cuda.stream()
    with cuda.capture(stream) as graph:
        cuda.launch(kernel, 1000, stream)
        cuda.copy("DtoD", 200, stream)
    for _ in range(10):
        cuda.launch(kernel, 100_000)
        cuda.fill(20)
        cuda.copy_to_peer(10)
        cuda.copy("HtoD", 4)
        cuda.replay(graph)
        cuda.launch(kernel, 100_000, call="cuLaunchKernelEx")
    cuda.synchronize()
"""
JOB_RECORDS, JOB_NS = 70, 10 * 201_234


def run_client(sprof, program=JOB, settings=None, **variables):
    command, environment = write_job(sprof, program.format(settings=settings or {}))
    environment["CUDA_INJECTION64_PATH"] = str(standin_folder(sprof) / "libplain_client.so")
    return subprocess.run(command, env=environment | variables, capture_output=True, text=True)


def client_totals(result):
    numbers = map(int, re.search("client: (.*)", result.stdout)[1].split())
    return dict(zip(["launches", "others", "records", "ns", "samples"], numbers, strict=True))


def test_a_correct_client_sees_the_truth(sprof):
    result = run_client(sprof, settings={"pcs_per_call": 1}, CLIENT_SAMPLES="1")

    [truth] = truths(result.stdout)
    [device] = truth["devices"]
    samples = sum(each["count"] for each in device["samples"])
    assert truth["violations"] == []
    assert device["busy_ns"] == JOB_NS
    assert device["kernels"]["work"]["calls"] == device["kernels"]["work"]["delivered_calls"] == 30
    assert samples == pytest.approx(10 * 201_000 * 132 * 1.98 / 2**12, abs=3)
    # It enabled cuLaunchKernel alone, which the capture called once.
    assert client_totals(result) == {
        "launches": 11,
        "others": 0,
        "records": JOB_RECORDS,
        "ns": JOB_NS,
        "samples": samples,
    }


def test_overlapping_streams_are_busy_once(sprof):
    program = """
        cuda = Cuda()
        kernel, streams = cuda.kernel("work"), [cuda.stream() for _ in range(3)]
        start = time.monotonic_ns()
        for stream in streams:
            cuda.launch(kernel, 200_000_000, stream)
        print(time.monotonic_ns() - start)
        cuda.synchronize()
    """
    result = run_client(sprof, program)

    launching_ns = int(result.stdout.split()[0])
    assert 0 < truths(result.stdout)[0]["devices"][0]["busy_ns"] - 200_000_000 < launching_ns


def test_the_real_cupti_walks_its_buffers(sprof):
    cupti = real_cupti(sprof)
    version = cupti_version(cupti)

    def walked(played):
        settings = {"version": played, "shuffle_records": 1}
        totals = client_totals(run_client(sprof, settings=settings, CLIENT_WALKER=cupti))
        return totals["records"], totals["ns"]

    assert walked(version) == (JOB_RECORDS, JOB_NS)
    assert walked(22 if version >= 130000 else 130001) != (JOB_RECORDS, JOB_NS)


@pytest.mark.parametrize(
    ("mistake", "settings", "violation"),
    [
        ("cuda_call", {}, "cuDeviceGet: called from InitializeInjection"),
        ("no_subscribe", {}, "called without cuptiSubscribe"),
        ("", {"other_subscriber": 1}, "called though another client has CUPTI"),
        ("attribute_size", {}, "cuptiActivitySetAttribute: wrong size"),
        ("late_attribute", {}, "called after the buffer callbacks"),
        ("early_enable", {}, "called before the buffer callbacks"),
        ("serializing_kind", {}, "a kind that is dear or serializes"),
        ("kernels_alone", {}, "traced a graph without"),
        ("misalign", {}, "not aligned"),
        ("dirty_buffer", {}, "not zeroed"),
        ("give_held", {"records_per_buffer": 1}, "gave a buffer that CUPTI holds"),
        ("switch_context", {}, "a callback changed the current context"),
        ("wrong_size", {}, "cuptiPCSamplingEnable: wrong size"),
        ("no_enable", {}, "cuptiPCSamplingGetNumStallReasons: not enabled"),
        ("no_reasons", {}, "the reasons were not listed"),
        ("period_in_cycles", {}, "the period is out of range"),
        ("configure_twice", {}, "called twice"),
        ("one_buffer", {}, "given the configured buffer"),
        ("stale_counts", {"pcs_per_call": 1}, "stallReasonCount was not restored"),
        ("early_flush", {}, "forced a flush during PC sampling"),
        ("", {"version": 21}, "PC records have another size"),
        ("", {"version": 26}, "cannot trace kernels during PC sampling"),
    ],
)
def test_misuse_is_a_violation(sprof, mistake, settings, violation):
    program = JOB.replace("100_000)", "10_000_000)") if mistake == "give_held" else JOB
    result = run_client(sprof, program, settings, CLIENT_MISTAKE=mistake, CLIENT_SAMPLES="1")

    assert violation in result.stderr
    assert any(violation in each for each in truths(result.stdout)[0]["violations"])


def test_a_declined_buffer_crashes_old_versions_only(sprof):
    old = run_client(sprof, settings={"version": 26}, CLIENT_MISTAKE="decline")
    new = run_client(sprof, settings={"version": 27}, CLIENT_MISTAKE="decline")

    assert old.returncode == -signal.SIGSEGV
    assert truths(new.stdout)[0]["counts"]["dropped_records"] == JOB_RECORDS
