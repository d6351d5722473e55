"""A library owns the training loop, and forks a worker that mostly waits. It needs no PyTorch."""

import multiprocessing
import sys
import time

MODULE = """
def _call_impl(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))
"""

TRAINER = """
def train(on_step):
    return wrapper(on_step)
def wrapper(on_step):
    return loop(on_step)
def loop(on_step):
    worker = multiprocessing.get_context("fork").Process(target=serve, daemon=True)
    worker.start()
    for _ in range(20):
        training_step()
        evaluate()
        on_step()
def serve():
    time.sleep(60)
def training_step():
    _call_impl(0.03)
def evaluate():
    _call_impl(0.01)
"""

library = {"multiprocessing": multiprocessing, "time": time}
exec(compile(MODULE, "/env/site-packages/torch/nn/modules/module.py", "exec"), library)
exec(compile(TRAINER, "/env/site-packages/trainer.py", "exec"), library)


def prepare():
    """It is never returned to, so it is no part of the steady state."""
    pow(3, 7**4000, 11**900 + 2)


def main():
    import sprof

    prepare()
    library["train"](sprof.step if "count" in sys.argv else int)


main()
