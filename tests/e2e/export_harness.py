"""The recordings that the tests of exports, source and the page share. Each is made once."""

import functools
from pathlib import Path

from gpu_harness import KERNELS_SOURCE, instructions, marked_lines, nvcc, standin_folder, write_job
from harness import SYSTEM_PYTHON, Sprof

KERNEL_LINES = marked_lines(KERNELS_SOURCE.read_text())
REGION = '</script>"eval"'
# The names of odd_names.py as they are shown, less the one that is no UTF-8.
ODD_NAMES = [
    "semi;colon",
    "new line",
    "rank 3",
    "quo\"te'\\",
    "</script><img src=x onerror=alert(1)>",
    "]]><svg onload=alert(1)>{{json}}",
    " [2Jescape",
    "=SUM(A1)",
    "__proto__",
]


def maker_in(install, name):
    directory = Path(install) / name
    directory.mkdir()
    directory.chmod(0o777)
    return Sprof(install, directory)


@functools.cache
def odd_recording(install):
    maker = maker_in(install, "odd")
    variables = {"PYTHONPATH": str(install / "lib/sprof/python"), "RANK": "0"}
    command = [SYSTEM_PYTHON, "-B", maker.program("odd_names.py"), "</title><b>{{cells}}"]
    maker.record(*command, options=("-F", 249), env=variables)
    return maker.directory / "sprof.data"


@functools.cache
def training_recording(install, torch_python):
    maker = maker_in(install, "training")
    maker.unprivileged().record(torch_python, maker.program("epochs.py"), options=("-F", 249))
    return maker.directory / "sprof.data"


@functools.cache
def gpu_recording(install):
    """`scale` takes 0.2 s, 70% of it at its load and 30% at its store, and `gemm` takes 0.1 s."""
    nvcc(Sprof(install, install))
    maker = maker_in(install, "gpu")
    offsets = {
        each.frames[-1].rpartition(":")[2]: each.offset
        for each in instructions(maker, standin_folder(maker) / "kernels.cubin")
        if each.function == "_Z5scalePff"
    }
    load, store = (offsets[str(KERNEL_LINES[mark])] for mark in ("load", "store"))
    command, variables = write_job(
        maker,
        f"""
        cuda = Cuda()
        spots = [({load}, "long_scoreboard", 6), ({load}, "selected", 1), ({store}, "wait", 3)]
        scale = cuda.kernel("_Z5scalePff", cuda.load("kernels"), spots)
        def train():
            cuda.launch_many([scale], 200, 1_000_000)
            cuda.launch_many([cuda.kernel("gemm")], 50, 2_000_000)
            cuda.synchronize()
        train()
        """,
    )
    maker.record(*command, options=("--gpu", "pc"), env=variables)
    return maker.directory / "sprof.data"
