"""The threads of OpenBLAS, pthreadpool and c10's pool under the lines that they work for."""

import os

from conftest import TESTS, lacks
from gpu_harness import marked_lines
from harness import share_tolerance

RATE = 999
WORKER = r";\[worker thread\];"
SPIN = r"\[thread pool spinning\]$"
IN_POOL = rf"{WORKER}|^(?!.*\.py:)"  # With an owner, or without Python frames.
FRAME = "[^;]*"
LINES = marked_lines((TESTS / "programs/pools.py").read_text())


def record(user, python, scenario):
    """Returns the stacks of all threads."""
    if len(os.sched_getaffinity(0)) < 2:
        lacks("two cores, as OpenBLAS starts no thread on one")
    user.record(python, user.program("pools.py"), scenario, options=("-F", RATE))
    return user.stacks("--all-frames")


def assert_owned_by(stacks, routine, function, least_share):
    """Of the workers' time in that routine, none is under another function."""
    work = stacks.having(routine).having(IN_POOL).lacking(SPIN)
    owned = work.having(WORKER)

    assert owned
    assert not owned.lacking(rf"\.{function} .*{WORKER}")
    tolerance = share_tolerance(least_share, work.seconds * RATE)
    assert owned.seconds / work.seconds > least_share - tolerance, work.lacking(WORKER)


def test_openblas_works_for_its_caller_and_then_spins(user, torch_python):
    stacks = record(user, torch_python, "blas")

    assert_owned_by(stacks, "dgemv", "apply", 0.98)
    assert_owned_by(stacks, "dgemm", "(multiply|solve)", 0.98)
    assert stacks.having(rf"\.multiply .*{WORKER}.*dgemm")
    assert stacks.having(rf"\.solve .*{WORKER}.*dgemm")
    assert not stacks.having(rf"plain_python .*{WORKER}")
    idle = stacks.having(r"blas_thread_server(;\S*sched_yield)?(;\[[^;]*)?$")
    assert idle
    assert not idle.lacking(SPIN)
    assert not stacks.having(SPIN).having("_kernel")
    assert user.table()["spinning_s"] > 0


def test_an_earlier_caller_of_openblas_is_no_owner(user, torch_python):
    stacks = record(user, torch_python, "blas_in_turns")

    assert not stacks.having(rf"bystander .*{WORKER}")
    assert_owned_by(stacks, "dgemv", "apply", 0.98)


def test_callers_that_share_openblas_are_told_apart(user, torch_python):
    stacks = record(user, torch_python, "blas_at_once")

    assert_owned_by(stacks, "dgemm", "multiply", 0.5)
    assert_owned_by(stacks, "sgemm", "multiply_singles", 0.5)
    assert_owned_by(stacks, "dgemv", "apply", 0.5)


def test_atens_pools(user, torch_python):
    stacks = record(user, torch_python, "aten")
    loops = stacks.having("q8gemm").having(IN_POOL)
    tasks = stacks.having("cpublas::gemm").having(IN_POOL)

    assert loops.having(rf"\.quantized .*{WORKER}").seconds > 0.1
    assert not stacks.having(rf"{WORKER}.*q8gemm").lacking(r";Linear\.forward ")
    assert tasks.having(rf"\.forked .*{WORKER}").seconds > 0.2
    # A thread that has gone on from the call that queued a task is not its owner.
    assert tasks.lacking(WORKER)
    assert not tasks.having(WORKER).lacking(rf"\.(forked|moved_on) {FRAME}{WORKER}")
    assert not tasks.having(rf"pools\.py:{LINES['waits']}\)")
    assert not tasks.having("sprof::")
