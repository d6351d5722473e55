"""Worker threads under the lines that they work for."""

from pathlib import Path

import gpu_harness
import pytest
from conftest import lacks
from harness import SYSTEM_PYTHON

WORKER = r";\[worker thread\];"
SPIN = r"\[OpenMP spinning\]$"
FRAME = "[^;]*"


def record(sprof, *arguments, python=SYSTEM_PYTHON, rate=999):
    recorder = sprof.unprivileged() if python == SYSTEM_PYTHON else sprof
    env = {"PYTHONPATH": str(sprof.install / "lib/sprof/python"), "PYTHONDONTWRITEBYTECODE": "1"}
    recorder.record(python, sprof.program("workers.py"), *arguments, options=("-F", rate), env=env)
    return sprof.stacks()


def need_llvm(sprof):
    if not Path(sprof.program("libopenmp_llvm.so")).exists():
        lacks("a build with LLVM's OpenMP runtime: apt-get install libomp5")


def assert_all(stacks, function, pattern):
    found = stacks.having(rf";{function}(;|$)")
    assert found
    assert not found.lacking(pattern)


@pytest.mark.parametrize("library", ["openmp_gnu", "openmp_gnu_on_llvm"])
def test_every_kind_of_region_has_its_owner(sprof, library):
    if library != "openmp_gnu":
        need_llvm(sprof)
    stacks = record(sprof, "kinds", library)
    root = r"^<module> [^;]*;kinds .*"

    assert_all(
        stacks, "worker_plain", rf"{root};plain .*;open_plain{WORKER}open_plain{FRAME};worker_"
    )
    assert_all(stacks, "worker_loop", rf"{root};open_loop{WORKER}open_loop")
    assert_all(stacks, "worker_section", rf"{root};open_sections{WORKER}open_sections")
    assert_all(
        stacks, "worker_nested", rf"{root};open_outer{WORKER}.*;open_inner{WORKER}open_inner"
    )
    assert_all(stacks, "worker_started", rf"{root};open_started{WORKER}started_share;")
    assert not sprof.stacks("--thread", "main").having(WORKER)
    assert not stacks.having(r"sprof::agent::\S*open_gnu_region.*;GOMP")
    mine = sprof.stacks("--region", "mine").having(";worker_")
    assert mine.seconds == pytest.approx(stacks.having(";worker_plain").seconds, abs=1e-4)


def test_spinning_is_apart_from_work(sprof):
    need_llvm(sprof)  # GNU's runtime hardly spins once it has more threads than cores.
    stacks = record(sprof, "kinds", "openmp_gnu_on_llvm")
    owners = sprof.stacks("--thread", "main").having(SPIN)

    # An owner that shares a core with its worker yields it, and may get no sample in one region.
    assert owners.having(";open_")
    assert not owners.lacking(r"^<module> ")
    assert stacks.having(SPIN).lacking(r"<module> |open_")
    assert not stacks.having(SPIN).having(";worker_")


def test_a_lazily_bound_program(sprof):
    sprof.unprivileged().record(sprof.program("openmp_lazy"), options=("-F", 999))

    assert_all(sprof.stacks(), "worker_plain", rf";main;open_plain{WORKER}")


def test_what_the_owner_runs_inside_the_region_is_left_out(sprof, python):
    workers = record(sprof, "calling_back", python=python).having(";worker_plain")

    assert workers.having(rf"^<module> {FRAME};calling_back .*;open_plain{WORKER}")
    assert not workers.having(";callback ")
    assert not workers.having(WORKER).lacking(rf"^<module> {FRAME};calling_back ")


def test_two_runtimes_and_three_owners_at_once(sprof):
    need_llvm(sprof)
    stacks = record(sprof, "two_runtimes")

    assert_all(stacks, "worker_plain", rf"\.on_gnu .*;open_plain{WORKER}")
    assert_all(stacks, "worker_words", rf"\.on_llvm(_too)? .*;open_words{WORKER}join_digits;")
    for owner in ("on_llvm", "on_llvm_too"):
        assert stacks.having(rf"\.{owner} .*;worker_words").seconds == pytest.approx(0.1, abs=0.04)


def test_a_library_that_is_loaded_again_in_a_forked_child(sprof):
    need_llvm(sprof)
    assert_all(record(sprof, "reloading"), "worker_plain", rf";reloading .*;open_plain{WORKER}")


def test_autograds_thread_goes_under_backward(sprof, python):
    stacks = record(sprof, "alone", python=python)

    assert stacks.having(
        rf"^<module> {FRAME};alone {FRAME};_engine_run_backward {FRAME}{WORKER}run_"
    )
    assert stacks.having(rf"{WORKER}run_node").seconds > stacks.having(";run_node").seconds / 2
    assert sprof.stacks("--region", "mine").having(";run_node")
    assert stacks.having(";inherit_name")
    assert not stacks.having(";inherit_name").having(WORKER)


@pytest.mark.parametrize("scenario", ["contested", "outside_backward"])
def test_without_one_caller_of_backward_nothing_is_guessed(sprof, scenario):
    stacks = record(sprof, scenario)

    assert stacks.having(";run_node")
    assert not stacks.having(WORKER)


def test_gpu_launches_have_their_class_region_and_owner(sprof):
    program = f"""
        import ctypes
        sys.path.append({str(sprof.install / "lib/sprof/python")!r})
        import sprof

        def define(source, path):
            exec(compile(source, path, "exec"), globals())

        define("def _engine_run_backward(run, node): run(node)", "torch/autograd/graph.py")
        define("def _call_impl(self, *args, **more): args[0]()", "torch/nn/modules/module.py")
        engine = ctypes.CDLL({sprof.program("libautograd_engine.so")!r})
        cuda = Cuda()

        def launch(name):
            cuda.use_device(0)
            cuda.launch_many([cuda.kernel(name)], 200, 1_000_000)
            cuda.synchronize()

        with sprof.region("mine"):
            type("Layer", (), dict(__call__=_call_impl))()(lambda: launch("ahead"))
            node = ctypes.CFUNCTYPE(None)(lambda: launch("back"))
            _engine_run_backward(engine.run_backward_of, node)
        sprof.pause()
        launch("unseen")
    """
    gpu_harness.record(sprof, program, "--gpu", "time")
    mine = sprof.stacks("--metric", "gpu", "--all-frames", "--region", "mine")

    assert_all(mine, "ahead", r";Layer;_call_impl ")
    assert_all(mine, "back", rf";_engine_run_backward {FRAME}{WORKER}.*;launch ")
    assert not mine.having("unseen")
    assert_all(sprof.stacks("--metric", "gpu"), "unseen", r"^\[paused\];unseen$")


def test_real_operators_and_autograds_pool(sprof, torch_python):
    record(sprof, "real", python=torch_python, rate=199)
    stacks = sprof.stacks("--all-frames")
    pool = rf";real .*;_engine_run_backward {FRAME}{WORKER}.*\.in_pool "

    assert stacks.having(rf"\.forward .*;at::_ops::mm::call.*{WORKER}").seconds > 0.1
    assert stacks.having(pool).seconds > 0.3
    assert stacks.having(rf"{pool}.*;at::_ops::mm::call.*{WORKER}")
