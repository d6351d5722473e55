"""Functions that Cython and Numba compiled go by the names that their authors gave them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import lacks
from harness import SYSTEM_PYTHON

pytestmark = pytest.mark.full

FAST = ("-F", 999)
# Each function gets 0.1 s, or 100 samples. This is five standard errors less.
MOST_OF_ITS_TIME = 0.05


class Kernels:
    """Builds kernels.pyx in a package, as `cythonize -i` would."""

    def __init__(self, sprof, *flags, ending="c"):
        if not shutil.which("cython3"):
            lacks("cython3")
        package = sprof.directory / "package"
        package.mkdir()
        (package / "__init__.py").touch()
        self.source = Path(shutil.copy(sprof.program("kernels.pyx"), package))
        self.generated = package / f"kernels.{ending}"
        self.lines = self.source.read_text().splitlines()
        includes = subprocess.check_output([f"{SYSTEM_PYTHON}-config", "--includes"], text=True)
        for command in (
            ["cython3", *(["--cplus"] if ending == "cpp" else []), "package/kernels.pyx"],
            ["cc", "-w", "-O2", "-shared", "-fPIC", *flags, *includes.split()]
            + [f"package/kernels.{ending}", "-o", "package/kernels.so"],
        ):
            subprocess.run(command, cwd=sprof.directory, check=True)

    def frame(self, name, line_pattern):
        """A pattern for the function's frame at the line that matches."""
        number = next(n for n, line in enumerate(self.lines, 1) if re.search(line_pattern, line))
        return re.escape(f"{name} ({self.source}:{number})")

    def hot(self, name):
        return self.frame(name, f"# hot: {name}$")

    def defined(self, name):
        return self.frame(name, rf"def .*\b{name.rpartition('.')[2]}\(")


def play(sprof, compiler):
    job = (SYSTEM_PYTHON, sprof.program("compiled_kernels.py"), compiler)
    # A thread that spins for its team would spend its time outside the function.
    sprof.record(*job, options=FAST, env={"OMP_WAIT_POLICY": "passive"})
    return sprof.stacks()


def assert_called_from_python(stacks, frames):
    """The frames end a stack, and none of the compiler's wrappers comes before them."""
    pattern = rf"compiled_kernels\.py:\d+\);((?!__pyx_|[^;]*(JIT|kernels))[^;]*;)*{frames}$"
    assert stacks.having(pattern).seconds > MOST_OF_ITS_TIME, frames


@pytest.mark.parametrize("ending", ["c", "cpp"])
def test_cython_frames_have_the_line_that_ran(user, ending):
    kernels = Kernels(user, "-g", ending=ending)
    play(user, "cython")
    shutil.rmtree(kernels.source.parent)
    stacks = user.stacks()

    for name in ("calc_sum", "both_ways", "Grid.step", "walk"):
        assert_called_from_python(stacks, kernels.hot(name))
    caller = kernels.frame("call_inlined", "# calls: inlined")
    assert_called_from_python(stacks, f"{caller};{kernels.hot('inlined')}")
    assert user.rows("--by-library")["Python: your code"]["self_s"] > 5 * MOST_OF_ITS_TIME


@pytest.mark.parametrize("missing", ["debug information", "the C that was compiled"])
def test_cython_frames_fall_back_on_their_definitions(user, missing):
    kernels = Kernels(user, "-g0" if missing == "debug information" else "-g")
    if missing == "the C that was compiled":
        heading, _, rest = kernels.generated.read_text().partition("\n")
        kernels.generated.write_text(heading + "\n" * 30 + rest)
        an_hour_later = kernels.generated.stat().st_mtime + 3600
        os.utime(kernels.generated, (an_hour_later, an_hour_later))
    stacks = play(user, "cython")

    for name in ("calc_sum", "both_ways", "Grid.step", "walk"):
        assert_called_from_python(stacks, kernels.defined(name))


def test_a_stripped_cython_module_without_its_source_has_names(user):
    Kernels(user, "-s").source.unlink()
    stacks = play(user, "cython")

    for name in ("calc_sum", "both_ways", "Grid.step"):
        assert_called_from_python(stacks, re.escape(f"package.kernels.{name}"))


def test_numba_functions_have_their_names(user):
    if subprocess.run([SYSTEM_PYTHON, "-c", "import numba"], check=False).returncode != 0:
        lacks("python3-numba")
    stacks = play(user, "numba")

    for name in ("conv_2d", "make_closure.<locals>.closure", "größe"):
        assert_called_from_python(stacks, re.escape(f"numba_kernels.{name}"))
    assert stacks.having(r";numba_kernels\.in_parallel$").seconds > MOST_OF_ITS_TIME
    assert not stacks.having(r"\[JIT code\]$|parfor_gufunc")
