"""Starts a child in each way that a training job does. Each spins under its own name."""

import multiprocessing
import os
import subprocess
import sys
import time


def spin():
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        sum(range(3000))


def in_fork():
    spin()


def in_spawn():
    spin()


def in_forkserver():
    spin()


def in_shell():
    spin()


def after_exec():
    spin()


def killed():
    spin()
    os.kill(os.getpid(), 9)


def main():
    targets = [("fork", in_fork), ("spawn", in_spawn), ("forkserver", in_forkserver)]
    for method, target in [*targets, ("fork", killed)]:
        child = multiprocessing.get_context(method).Process(target=target)
        child.start()
        child.join()
    subprocess.run(f'RANK=3 "{sys.executable}" "{__file__}" in_shell; true', shell=True, check=True)
    os.execvp("env", ["env", sys.executable, __file__, "after_exec"])


if __name__ == "__main__":
    globals()[sys.argv[1] if len(sys.argv) > 1 else "main"]()
