"""Kernel, copy and set time, and who launched it, against the stand-in's truth."""

import csv
import json
import re

import pytest
from gpu_harness import line_of, marked_lines, record, to_ns
from harness import share_tolerance

EVERY_KIND = """
    cuda = Cuda(**{settings})
    kernels = [cuda.kernel(f"kernel_{{n}}") for n in range(6)]
    stream = cuda.stream()
    with cuda.capture(stream) as graph:
        cuda.launch(cuda.kernel("graph_kernel"), 7_000, stream)
        cuda.copy("DtoD", 900, stream)
        cuda.launch(kernels[0], 3_000, stream)
    for step in range(1000):
        for n, call in enumerate(LAUNCH_CALLS):
            cuda.launch(kernels[n], 1_000 * n + step + 1, call=call)
        cuda.copy("HtoD", 2_000)
        cuda.fill(500)
        cuda.replay(graph, stream, "cuGraphLaunch_ptsz" if step % 2 else "cuGraphLaunch")
    cuda.read_back(100)
    cuda.synchronize()
"""


def assert_busy_exact(job):
    true = {}
    for device in (device for truth in job.truths for device in truth["devices"]):
        if device["busy_ns"]:
            true[device["uuid"]] = device["busy_ns"]
    devices = job.table["devices"]
    assert {row["uuid"][4:].replace("-", ""): to_ns(row["busy_s"]) for row in devices} == true
    assert sum(to_ns(row["self_s"]) for row in job.table["rows"]) == sum(true.values())
    assert to_ns(job.table["total_s"]) == sum(true.values())


@pytest.mark.parametrize("version", [18, 22, 24, 26, 28, 130001, 130200, 130400])
def test_totals_are_exact_with_each_version(sprof, version):
    job = record(sprof, EVERY_KIND.format(settings={"version": version}))

    job.assert_exact()
    job.assert_nothing_missing()
    assert_busy_exact(job)
    assert job.counts["sampling_calls"] == 0
    assert sprof.stacks("--metric", "gpu").lacking(r"<module> \(.*job\.py").seconds == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"shuffle_records": 1},
        {"null_symbol_names": 1},
        {"next_correlation_id": 2**32 - 300},
        {"foreign_buffers": 1},
        {"clock_shift_ns": -(10**18)},
    ],
    ids=str,
)
def test_oddities_change_nothing(sprof, settings):
    job = record(sprof, EVERY_KIND.format(settings=settings), "--gpu", "time")

    job.assert_exact()
    assert_busy_exact(job)
    assert sprof.stacks("--metric", "gpu").lacking(r"<module> \(.*job\.py").seconds == 0


def test_overlapping_streams_count_once(sprof):
    program = """
        cuda = Cuda(shuffle_records=1)
        work = [(cuda.kernel(f"kernel_{n}"), cuda.stream(), 30_000 * n + 90_000) for n in range(4)]
        for step in range(8000):
            for kernel, stream, ns in work:
                cuda.launch(kernel, ns, stream)
            if step % 50 == 0:
                cuda.synchronize()
        cuda.synchronize()
    """
    job = record(sprof, program, "--gpu", "time")

    job.assert_exact()
    assert_busy_exact(job)
    assert sum(ns for _, ns in job.totals().values()) > 1.2e9 * job.table["total_s"]


def test_devices_and_processes_are_told_apart_by_uuid(sprof):
    # Each rank's device 0 is another GPU, as under CUDA_VISIBLE_DEVICES.
    program = """
        import subprocess
        if len(sys.argv) == 1:
            ranks = [subprocess.Popen([sys.executable, __file__, str(n)]) for n in (1, 2)]
            sys.exit(sum(rank.wait() for rank in ranks))
        rank = int(sys.argv[1])
        cuda = Cuda(devices=rank, first_uuid=10 * rank)
        for device in range(rank):
            cuda.use_device(device)
            cuda.launch_many([cuda.kernel("shared")], 100 * rank + device, 100_000)
            cuda.synchronize()
    """
    job = record(sprof, program)

    job.assert_exact()
    assert_busy_exact(job)
    assert sorted(row["launches"] for row in job.table["devices"]) == [100, 200, 201]
    for truth in job.truths:
        own = sprof.table("--by-kernel", "--pid", truth["pid"])["total_s"]
        assert to_ns(own) == sum(device["busy_ns"] for device in truth["devices"])


def test_copies_between_devices_count_where_they_ran(sprof):
    program = """
        cuda = Cuda(devices=2)
        for _ in range(10):
            cuda.copy_to_peer(1_000_000)  # line: copy
        cuda.synchronize()
    """
    job = record(sprof, program, "--gpu", "time")

    job.assert_exact()
    assert_busy_exact(job)
    assert sprof.stacks("--metric", "gpu").having(line_of(program, "copy")).seconds == 0.01


def test_shaped_and_batched_copies_have_their_lines(sprof):
    program = """
        cuda = Cuda()
        for _ in range(4):
            cuda.copy_block(1000, 1000)  # line: rows
            cuda.copy_block(1000, 1000, 2)  # line: planes
            cuda.copy_batch(1_000_000, 2_000_000)  # line: batch
            cuda.copy("HtoD", 1_000_000)  # line: plain
        cuda.synchronize()
    """
    job = record(sprof, program)

    job.assert_exact()
    stacks = sprof.stacks("--metric", "gpu")
    seconds = {m: stacks.having(line_of(program, m)).seconds for m in marked_lines(program)}
    assert seconds == pytest.approx(
        {"rows": 0.004, "planes": 0.008, "batch": 0.012, "plain": 0.004}
    )


def test_records_with_stray_ids_are_matched_by_name(sprof):
    program = """
        cuda = Cuda(stray_correlation_ids=1)
        first, second, node = (cuda.kernel(name) for name in ("first", "second", "node"))
        stream = cuda.stream()
        with cuda.capture(stream) as graph:
            cuda.launch(node, 300_000, stream)
        for _ in range(100):
            cuda.launch(first, 100_000, stream)  # line: first
            cuda.launch(second, 200_000, stream)  # line: second
            cuda.replay(graph, stream)  # line: node
        cuda.synchronize()
    """
    job = record(sprof, program)

    job.assert_exact()
    job.assert_says("divided among your lines by the number of launches")
    assert "records stopped" not in job.stderr
    stacks = sprof.stacks("--metric", "gpu")
    seconds = {
        m: stacks.having(f"{line_of(program, m)}.*;{m}$").seconds for m in marked_lines(program)
    }
    assert seconds == pytest.approx({"first": 0.01, "second": 0.02, "node": 0.03})


def test_processes_that_share_a_device_overlap(sprof):
    program = """
        child = os.fork()
        cuda = Cuda()
        start = time.monotonic()
        cuda.launch_many([cuda.kernel("shared")], 1000, 1_000_000)
        cuda.synchronize()
        print("span", start, time.monotonic(), flush=True)
        if child:
            os.wait()
    """
    job = record(sprof, program, "--gpu", "time")

    (first, first_end), (second, second_end) = sorted(
        tuple(map(float, each)) for each in re.findall(r"span (\S+) (\S+)", job.stdout)
    )
    [device] = job.table["devices"]
    job.assert_exact()
    assert 1 <= device["busy_s"] <= max(first_end, second_end) - first


def test_busy_and_idle_over_time(sprof):
    program = """
        cuda = Cuda()
        early, late = cuda.kernel("early"), cuda.kernel("late")
        cuda.launch_many([early], 300, 1_000_000)
        cuda.synchronize()
        time.sleep(0.6)
        cuda.launch_many([late], 100, 2_000_000)
        cuda.synchronize()
    """
    job = record(sprof, program, "--gpu", "time")

    [device] = job.table["devices"]
    assert (device["name"], device["launches"], device["busy_s"]) == ("Stand-in GPU", 400, 0.5)
    assert device["idle_s"] == pytest.approx(device["wall_s"] - 0.5)
    assert device["idle_s"] >= 0.6
    assert device["launches_per_s"] == pytest.approx(400 / device["wall_s"])
    assert device["mean_kernel_s"] == pytest.approx(0.5 / 400)
    assert (job.rows["early"]["self_percent"], job.rows["late"]["mean_s"]) == (60, 0.002)
    text = sprof.run("report", "--by-kernel").stdout
    assert re.search("[▁-█]_{2,}[▁-█]", text), text
    # Wherever the run is cut, the early kernel has all its time before the late one has any.
    for cut in (0.2, 0.5, 0.8, 1.1):
        before, after = (sprof.rows("--by-kernel", side, f"{cut}s") for side in ("--to", "--from"))
        assert "late" not in before or "early" not in after
        total = sum(row["self_s"] for row in [*before.values(), *after.values()])
        assert total == pytest.approx(0.5)


def test_two_lines_share_a_kernel_without_bias(sprof):
    # A fixed cycle, with a pause before one line: every Nth launch or a token bucket gets it wrong.
    program = """
        cuda = Cuda()
        kernel, other = cuda.kernel("shared"), cuda.kernel("other")
        for _ in range(6000):
            cuda.synchronize()
            time.sleep(0.0001)
            cuda.launch(kernel, 150_000)  # line: rare
            for _ in range(3):
                cuda.launch(kernel, 100_000)  # line: frequent
                cuda.launch(other, 2_000)  # line: other
        cuda.synchronize()
    """
    job = record(sprof, program, "--gpu", "time", "-F", "999")

    stacks = sprof.stacks("--metric", "gpu")
    seconds = {m: stacks.having(line_of(program, m)).seconds for m in marked_lines(program)}
    job.assert_exact()
    assert seconds["rare"] + seconds["frequent"] == pytest.approx(2.7, abs=1e-4)
    assert seconds["other"] == pytest.approx(0.036, abs=1e-4)
    assert abs(seconds["rare"] / 2.7 - 1 / 3) < share_tolerance(1 / 3, samples=4000)


@pytest.mark.parametrize("call", ["cuLaunchKernel", "cuLaunchKernelEx"])
def test_rare_large_launches_of_a_common_kernel_keep_their_line(sprof, call):
    program = f"""
        cuda = Cuda()
        kernel = cuda.kernel("gemm")
        for _ in range(3):
            cuda.launch_many([kernel], 20_000, 1000)
            cuda.launch(kernel, 100_000_000, call="{call}", blocks=5000)  # line: large
        cuda.synchronize()
    """
    record(sprof, program)

    # The small ones' estimate is noisy, and is scaled along with this.
    assert sprof.stacks("--metric", "gpu").having(line_of(program, "large")).seconds > 0.2


@pytest.mark.parametrize("mode", ["auto", "pc"])
def test_a_graph_is_charged_to_its_replay(sprof, mode):
    program = """
        cuda = Cuda()
        kernels, stream = [cuda.kernel(f"node_{n}") for n in range(3)], cuda.stream()
        with cuda.capture(stream) as graph:
            for n in range(300):
                cuda.launch(kernels[n % 3], 10_000, stream)
            time.sleep(1.4)  # sprof flushes meanwhile, which must not spoil the capture.
            cuda.launch(kernels[0], 10_000, stream)
        for _ in range(100):
            cuda.replay(graph, stream)  # line: replay
        cuda.synchronize()
    """
    job = record(sprof, program, "--gpu", mode)

    job.assert_exact()
    job.assert_nothing_missing()
    replayed = sprof.stacks("--metric", "gpu").having(line_of(program, "replay"))
    assert replayed.seconds == pytest.approx(0.301, abs=1e-5)


def test_many_threads_launch_at_once(sprof):
    program = """
        import threading
        cuda = Cuda()
        kernel, barrier = cuda.kernel("shared"), threading.Barrier(40)

        def work(stream):
            cuda.use_device(0)
            cuda.launch(kernel, 1000, stream)
            barrier.wait()
            cuda.launch_many([kernel], 500, 1000, stream)

        threads = [threading.Thread(target=work, args=[cuda.stream()]) for _ in range(40)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        cuda.synchronize()
    """
    job = record(sprof, program, "--gpu", "time")

    job.assert_exact()
    assert_busy_exact(job)
    assert sprof.stacks("--metric", "gpu").lacking(r";work \(").seconds == 0
    assert sprof.table("--by-kernel", "--thread", "main")["total_s"] == 0


def test_a_reused_name_and_handle_belong_to_the_new_kernel(sprof):
    program = """
        cuda = Cuda(reuse_names=1)
        module = cuda.load(empty_cubin())
        cuda.launch_many([cuda.kernel("before", module)], 50, 100_000)  # line: before
        cuda.synchronize()
        flushes = cuda.truth()["counts"].get("flushes", 0)
        while cuda.truth()["counts"].get("flushes", 0) < flushes + 2:
            time.sleep(0.05)
        cuda.unload(module)
        cuda.launch_many([cuda.kernel("after")], 70, 100_000)  # line: after
        cuda.synchronize()
    """
    job = record(sprof, program, "--gpu", "time")

    job.assert_exact()
    stacks = sprof.stacks("--metric", "gpu")
    assert stacks.having(line_of(program, "after") + ".*;after$").seconds == 0.007


def test_few_long_kernels_are_no_gap_in_the_records(sprof):
    # The queue never empties, so a plain flush never returns the buffer.
    program = """
        cuda = Cuda()
        kernel = cuda.kernel("long")
        cuda.launch(kernel, 1_000_000_000)
        for _ in range(40):
            cuda.launch(kernel, 100_000_000)
            time.sleep(0.1)
        cuda.synchronize()
    """
    job = record(sprof, program, "--gpu", "time")

    job.assert_exact()
    job.assert_nothing_missing()
    assert_busy_exact(job)


def test_host_time_in_launches_and_waits_is_labelled(sprof):
    program = """
        cuda = Cuda(launch_cost_ns=200_000)
        kernel, stream = cuda.kernel("work"), cuda.stream()
        start = time.thread_time()
        cuda.launch_many([kernel], 1000, 1)  # line: launch
        launched = time.thread_time()
        cuda.launch(kernel, 300_000_000, stream)
        cuda.synchronize(stream)  # line: sync
        synchronized = time.thread_time()
        cuda.read_back(300_000_000)  # line: copy
        print("cpu", launched - start, synchronized - launched, time.thread_time() - synchronized)
    """
    job = record(sprof, program, "--gpu", "time", "-F", "499")

    stacks = sprof.stacks()
    true_seconds = map(float, re.search("cpu (.*)", job.stdout)[1].split())
    labels = {"launch": "GPU launch", "sync": "GPU sync", "copy": "GPU copy call"}
    for (mark, label), seconds in zip(labels.items(), true_seconds, strict=True):
        line = stacks.having(line_of(program, mark))
        assert line.having(rf";\[{label}\]$").seconds > max(0.9 * line.seconds, 0.3 * seconds)


def test_gpu_time_goes_through_every_view_filter_and_format(sprof):
    program = """
        cuda = Cuda()
        def forward():
            cuda.launch_many([cuda.kernel("_Z6matmulIfEvPT_")], 300, 1_000_000)
        def backward():
            cuda.launch_many([cuda.kernel("reduce")], 100, 1_000_000)
        forward()
        backward()
        cuda.synchronize()
    """
    record(sprof, program, "--gpu", "time")

    def total(*arguments):
        return sprof.table("--metric", "gpu", *arguments)["total_s"]

    def kept(*filters):
        return sprof.stacks("--metric", "gpu", *filters).seconds

    for view in ("symbol", "line", "library", "thread", "process", "kernel"):
        rows = sprof.table("--metric", "gpu", f"--by-{view}")["rows"]
        assert sum(row["self_s"] for row in rows) == pytest.approx(0.4), view
    assert total("--tree") == total() == 0.4
    assert sprof.rows("--metric", "gpu", "--callers", "^reduce$")
    assert kept("--focus", "forward") == kept("--ignore", "backward") == pytest.approx(0.3)
    assert kept("--python-only") == kept("--thread", "main") == pytest.approx(0.4)
    assert sprof.rows("--metric", "gpu", "--by-symbol")["backward"]["total_s"] == 0.1
    assert list(sprof.rows("--by-kernel", "--focus", "forward")) == ["matmul"]
    assert "void matmul<float>(float*)" in sprof.rows("--by-kernel", "--full-names")
    table = csv.DictReader(
        sprof.run("report", "--by-kernel", "--format", "csv").stdout.splitlines()
    )
    assert {row["name"]: json.loads(row["calls"]) for row in table} == {
        "matmul": 300,
        "reduce": 100,
    }
    order = r"forward \(.*;launch_many;cuLaunchKernel;\[GPU launch\];matmul$"
    assert sprof.stacks("--metric", "gpu").having(order).seconds == pytest.approx(0.3)


def test_delay_and_duration_keep_what_ran_between(sprof):
    # One launch at a time, so that little is in flight when the recording ends.
    program = """
        cuda = Cuda()
        kernel = cuda.kernel("steady")
        for _ in range(100):
            cuda.launch(kernel, 20_000_000)
            cuda.synchronize()
    """
    job = record(sprof, program, "--gpu", "time", "--delay", "0.7s", "--duration", "0.6s")

    [device] = job.table["devices"]
    assert device["busy_s"] == pytest.approx(0.02 * device["launches"], abs=0.045)
    assert 0.3 * device["wall_s"] < device["busy_s"] <= sprof.info()["duration_s"]


def test_more_kernels_than_there_is_room_for(sprof):
    program = """
        cuda = Cuda(wait_for_buffers=1)
        cuda.launch_many([cuda.kernel(f"generated_{n}") for n in range(30_000)], 30_000, 1000)
        cuda.synchronize()
    """
    job = record(sprof, program, "--gpu", "time")

    assert_busy_exact(job)
    assert sum(calls for calls, _ in job.totals().values()) == 30_000
    assert job.rows["[other kernels]"]["calls"] == 30_001 - len(job.rows)


def test_odd_kernel_names_break_no_report(sprof):
    program = r"""
        cuda = Cuda()
        names = ["", "a;b c\n", "\x1b[31mred", "\udcff\udcfe", "x" * 100_000, "_Z" + "I" * 5000]
        cuda.launch_many([cuda.kernel(name) for name in names], 60, 1_000_000)
        cuda.synchronize()
    """
    job = record(sprof, program)

    assert sorted(job.totals().values()) == [(10, 10_000_000)] * 6
    assert sprof.stacks("--metric", "gpu").seconds == pytest.approx(0.06, abs=1e-5)
    assert "\x1b" not in sprof.run("report", "--by-kernel").stdout
