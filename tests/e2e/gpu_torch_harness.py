"""Runs PyTorch's CUDA build on the stand-in runtime of tests/cuda/runtime."""

import subprocess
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


class RecordedTorch(Recorded):
    def true_totals(self, prefix=""):
        """By demangled name, as the report has them."""
        totals = super().true_totals(prefix)
        command = ["c++filt", "--no-recurse-limit", "--no-verbose"]
        symbols = "\n".join(totals)
        names = subprocess.run(command, input=symbols, check=True, capture_output=True, text=True)
        merged = {}
        # Each source file has its own copy of a kernel in an anonymous namespace.
        for name, (calls, ns) in zip(names.stdout.splitlines(), totals.values(), strict=True):
            calls_before, ns_before = merged.get(name, (0, 0))
            merged[name] = (calls_before + calls, ns_before + ns)
        return merged


def record_torch(sprof, torch_python, *arguments, options=(), status=0, **settings):
    """Records as an unprivileged user, and fails for any misuse of CUDA or CUPTI."""
    environment = torch_environment(sprof, torch_python, **settings)
    user = sprof.unprivileged()
    result = user.record(torch_python, *arguments, options=options, env=environment, status=status)
    assert "stand-in violation" not in result.stderr, result.stderr
    table = user.table("--by-kernel", "--full-names")
    # The job may print JSON of its own.
    of_standin = [each for each in truths(result.stdout) if "violations" in each]
    return RecordedTorch(of_standin, result.stdout, result.stderr, table)
