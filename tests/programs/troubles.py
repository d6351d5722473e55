"""Each job has one kind of trouble, on the line marked for it, unless it is told `cured`."""

import gc
import mmap
import os
import sys
import threading
import time

CURED = "cured" in sys.argv


def for_seconds(seconds):
    """Of the process's CPU time, so that a busy machine takes no samples away."""
    end = time.process_time() + seconds
    while time.process_time() < end:
        yield


def compute(count=20_000):
    return sum(i * i for i in range(count))  # line: compute


def run_gc():
    kept = [[i] for i in range(200_000)]
    if CURED:
        gc.freeze()
    for _ in for_seconds(1):
        compute()
        gc.collect()  # line: gc
    return kept


def run_gil_contention():
    done = threading.Event()

    def log():
        while not done.wait(0.1 if CURED else 0):
            compute(1000 if CURED else 100_000)

    threading.Thread(target=log).start()
    for _ in for_seconds(1):
        sorted(range(50_000), key=abs)
    done.set()


def run_page_faults():
    size = 32 << 20
    block = bytes(size)
    memory = mmap.mmap(-1, size)
    for _ in for_seconds(1):
        if not CURED:
            memory = mmap.mmap(-1, size)
        memory[:] = block  # line: page_faults


def run_oversubscribed():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for _ in range(0 if CURED else 3):
        if os.fork() == 0:
            for _ in for_seconds(0.4):
                compute()
            os._exit(0)
    for _ in for_seconds(0.4):
        compute()


def run_cpu_throttled():
    """Keeps the statistics of a cgroup that the test has mounted for it."""
    start = time.monotonic()
    for _ in for_seconds(1.5):
        compute(200_000)
        throttled_us = 0 if CURED else int((time.monotonic() - start) * 400_000)
        with open("/sys/fs/cgroup/next", "w") as file:
            file.write(f"nr_periods 9\nthrottled_usec {throttled_us}\n")
        os.replace("/sys/fs/cgroup/next", "/sys/fs/cgroup/cpu.stat")


def start_cuda():
    from standin import Cuda

    cuda = Cuda(context_creation_ns=500_000_000)
    return cuda, cuda.kernel("layer")


def run_gpu_sync():
    cuda, kernel = start_cuda()
    for _ in range(25):
        cuda.launch(kernel, ns=30_000_000)
        if not CURED:
            cuda.read_back(1000)
        time.sleep(0.02)
    cuda.synchronize()


def run_gpu_idle():
    cuda, kernel = start_cuda()
    for _ in range(50):
        cuda.launch(kernel, ns=30_000_000 if CURED else 2_000_000)
        time.sleep(0.02)  # line: gpu_idle
    cuda.synchronize()


def run_one_time_init():
    import sprof

    started = start_cuda() if CURED else None
    with sprof.region("timed"):
        cuda, kernel = started or start_cuda()
        for _ in range(30):
            cuda.launch(kernel, ns=20_000_000)
        cuda.synchronize()


def run_dataloader_bound():
    import torch

    class Slow(torch.utils.data.Dataset):
        def __len__(self):
            return 10**6

        def __getitem__(self, index):
            return torch.full([512], float(0 if CURED else compute()))

    torch.set_num_threads(1)
    model = torch.nn.Sequential(*[torch.nn.Linear(512, 512) for _ in range(16)])
    for _, batch in zip(for_seconds(1.5), torch.utils.data.DataLoader(Slow(), batch_size=64)):
        model(batch).sum().backward()


def run_profiler_active():
    import contextlib

    import torch

    value = torch.ones(3)
    with contextlib.nullcontext() if CURED else torch.profiler.profile():  # line: profiler_active
        for _ in range(20_000):
            value += 1


def run_straggler():
    """For torchrun."""
    import torch

    rank = int(os.environ["RANK"])
    address = f"file://{os.getcwd()}/rendezvous{CURED}"
    torch.distributed.init_process_group("gloo", address, rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
    for _ in range(40):
        time.sleep(0.04)
        if rank == 1 and not CURED:
            time.sleep(0.04)  # line: straggler
        model(torch.ones(8, 64)).sum().backward()
    torch.distributed.destroy_process_group()
    os._exit(0)  # A gloo thread that asks for the GIL while Python shuts down aborts the rank.


globals()["run_" + sys.argv[1].replace("-", "_")]()
