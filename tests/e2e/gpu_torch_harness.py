"""Runs PyTorch's CUDA build on the stand-in runtime of tests/cuda/runtime."""

from pathlib import Path

from conftest import lacks
from gpu_harness import Recorded, standin_folder, truths

LIBRARIES = [
    "libcupti.so.13",
    "libcudart.so.standin",
    "libcublas.so.standin",
    "libcudnn.so.standin",
]


def torch_environment(sprof, torch_python, **settings):
    """The variables that give a job of `torch_python` a GPU. Takes the stand-in's settings."""
    libraries = [standin_folder(sprof) / name for name in LIBRARIES]
    if not all(library.exists() for library in libraries):
        lacks("a build with the headers of CUDA 13")
    # The wheel's CUPTI comes last, only so that a PyTorch that links to more of it still loads.
    libraries += (
        Path(torch_python).parents[1].glob("lib/*/site-packages/nvidia/*/lib/libcupti.so.*")
    )
    return {
        "LD_PRELOAD": ":".join(map(str, libraries)),
        "STANDIN_SETTINGS": ",".join(f"{name}={int(value)}" for name, value in settings.items()),
        "OMP_NUM_THREADS": "1",
    }


def record_torch(sprof, torch_python, *arguments, options=(), status=0, **settings):
    """Records as an unprivileged user, and fails for any misuse of CUDA or CUPTI."""
    environment = torch_environment(sprof, torch_python, **settings)
    user = sprof.unprivileged()
    result = user.record(torch_python, *arguments, options=options, env=environment, status=status)
    assert "stand-in violation" not in result.stderr, result.stderr
    table = user.table("--by-kernel", "--full-names")
    # The job may print JSON of its own.
    of_standin = [each for each in truths(result.stdout) if "violations" in each]
    return Recorded(of_standin, result.stdout, result.stderr, table)
