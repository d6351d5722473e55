"""Has thread pools other than OpenMP's work for Python lines."""

import os
import sys
import threading
import time

os.environ["OPENBLAS_NUM_THREADS"] = "2"


def repeat(function, seconds):
    """Until the other threads, which are the pool's, have used that much CPU time."""
    end = time.process_time() - time.thread_time() + seconds
    deadline = time.monotonic() + 60
    while time.process_time() - time.thread_time() < end:
        assert time.monotonic() < deadline
        function()


def warm_up(function):
    """sprof notices a library a moment after it is loaded, and a lazy slot after its first call."""
    end = time.thread_time() + 0.5
    while time.thread_time() < end:
        function()


def compute():
    return sum(range(20_000))


def blas_calls():
    import numpy as np

    square, tall, vector = np.random.rand(600, 600), np.random.rand(6000, 600), np.ones(600)

    def multiply():
        square @ square

    def solve():
        np.linalg.solve(square, vector)

    def apply():
        tall @ vector

    warm_up(compute)
    return multiply, solve, apply


def blas():
    """The worker goes on spinning for a while after each call."""
    calls = blas_calls()

    def plain_python():
        for _ in range(20):
            compute()

    for call in calls:
        repeat(call, 0.4)
    for _ in range(10):
        calls[0]()
        plain_python()


def blas_in_turns():
    """The worker's stack keeps pointers into that of a thread that has gone on to other things."""
    multiply, solve, apply = blas_calls()
    has_asked, done = threading.Event(), threading.Event()

    def bystander():
        done.wait()

    def earlier():
        repeat(solve, 0.1)
        has_asked.set()
        bystander()

    threading.Thread(target=earlier).start()
    has_asked.wait()
    repeat(apply, 0.2)
    repeat(multiply, 0.2)
    done.set()


def blas_at_once():
    """Three threads share the pool. Each routine is called from one function only."""
    import numpy as np

    multiply, _, apply = blas_calls()
    single = np.ones((600, 600), np.float32)

    def multiply_singles():
        single @ single.copy()

    def take_part(call):
        end = time.thread_time() + 0.4
        while time.thread_time() < end:
            call()
            time.sleep(0.001)

    threads = [threading.Thread(target=take_part, args=[f]) for f in (apply, multiply_singles)]
    for thread in threads:
        thread.start()
    take_part(multiply)


def aten():
    import torch

    torch.set_num_threads(2)
    torch.backends.quantized.engine = "qnnpack"
    layer = torch.ao.nn.quantized.Linear(1024, 1024)
    batch = torch.quantize_per_tensor(torch.rand(256, 1024), 0.1, 0, torch.quint8)
    expected = layer(batch).int_repr()

    def quantized():
        result = layer(batch)
        assert torch.equal(result.int_repr()[0], expected[0])

    warm_up(lambda: layer(batch))
    repeat(quantized, 0.4)

    torch.set_num_threads(1)
    script = torch.jit.CompilationUnit(
        "def square(x): return x.mm(x)\n"
        "def start(x): return torch.jit._fork(square, x)\n"
        "def both(x): return torch.jit._wait(start(x))\n"
    )
    matrix = torch.ones(500, 500)

    def forked():
        assert script.both(matrix)[0, 0] == 500

    def moved_on():
        task = script.start(matrix)
        task.wait()  # line: waits

    def failing():
        try:
            script.both(torch.ones(2, 3))
        except RuntimeError:
            return
        raise AssertionError

    warm_up(compute)
    failing()
    repeat(forked, 0.4)
    repeat(moved_on, 0.2)
    # The pool's thread needs the GIL to let go of `matrix`, and aborts if Python is ending by then.
    time.sleep(0.5)


globals()[sys.argv[1]]()
