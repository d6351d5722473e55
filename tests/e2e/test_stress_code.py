"""Awkward Python code at the highest rate. No stack may be one that the program cannot have."""

import re
import subprocess
from pathlib import Path

import pytest
from conftest import lacks
from harness import SYSTEM_PYTHON
from legal_stacks import CUT, Program

pytestmark = pytest.mark.full

KERNELS_LIMIT = Path("/proc/sys/kernel/perf_event_max_sample_rate")
PERF = ("--source", "perf")


def record(sprof, source, python, program, *arguments):
    rate = min(10000, int(KERNELS_LIMIT.read_text())) if KERNELS_LIMIT.exists() else 10000
    return sprof.record(python, sprof.program(program), *arguments, options=("-F", rate, *source))


def play(sprof, source, python, scene, roots=("<module>",)):
    """Returns the program's stacks, having checked each. The timer gives far fewer a second."""
    record(sprof, source, python, "awkward.py", scene, 0.25 if source == PERF else 0.6)
    stacks = sprof.stacks()
    assert not Program(sprof.program("awkward.py")).impossible(stacks, roots)
    assert not stacks.having("unknown Python code")
    return stacks.having(r"awkward\.py")


def assert_rarely_cut(sprof):
    """For a few instructions of each call, the interpreter's own links are not in place."""
    info = sprof.info()
    assert info["cut_python_stacks"] <= 2 + info["samples"] / 50


def minor_version(python):
    return int(subprocess.check_output([python, "-V"], text=True).split(".")[1])


@pytest.mark.usefixtures("perf")
def test_tiny_calls_from_c(sprof, python):
    stacks = play(sprof, PERF, python, "calls")

    assert stacks.having(r";folded \(.*;max_key \(")
    assert_rarely_cut(sprof)


@pytest.mark.usefixtures("perf")
def test_exceptions_thrown_down_a_chain_of_generators(sprof, python):
    stacks = play(sprof, PERF, python, "generators")

    assert stacks.having(r"inner \(.*;caught \(|;inner \(.*PyTraceBack_Here")
    # CPython 3.9 itself does not know the caller of a generator that passes an exception on.
    if minor_version(python) != 9:
        assert_rarely_cut(sprof)


@pytest.mark.parametrize("scene", ["calls", "generators", "tasks", "threads"])
def test_system_python(sprof, source, scene):
    stacks = play(sprof, source, SYSTEM_PYTHON, scene, roots=("<module>", "in_thread"))

    assert stacks.seconds > 0.1
    assert_rarely_cut(sprof)


def test_a_greenlet_has_its_own_stack(sprof, source):
    if subprocess.run([SYSTEM_PYTHON, "-c", "import greenlet"], check=False).returncode != 0:
        lacks("python3-greenlet")
    roots = ("<module>", "green_sorter", "green_packer", "green_brief")
    stacks = play(sprof, source, SYSTEM_PYTHON, "greenlets", roots)

    assert stacks.having(r"green_packer \(.*;green_pack \(")
    assert not stacks.having(r"switch.*green_(sorter|packer|brief) ")
    assert_rarely_cut(sprof)
    assert sprof.stacks().having(r"^\[greenlet switch\]$")


def test_cython_calls_back(sprof, source):
    c_file = sprof.directory / "callbacks.c"
    try:
        subprocess.run(["cython3", sprof.program("callbacks.pyx"), "-o", c_file], check=True)
    except FileNotFoundError:
        lacks("cython3")
    flags = subprocess.check_output([f"{SYSTEM_PYTHON}-config", "--includes"], text=True).split()
    library = sprof.directory / "callbacks.so"
    subprocess.run(["cc", "-w", "-shared", "-fPIC", *flags, c_file, "-o", library], check=True)

    stacks = play(sprof, source, SYSTEM_PYTHON, "cython")

    assert stacks.having(r";round_of_callbacks \(.*call_each.*;mapped \(")
    assert not stacks.having(r"call_each.*;failing \(|swallow.*;mapped \(")


def test_subinterpreters_nest_in_the_order_of_their_calls(sprof, python):
    script = sprof.program("awkward_lives.py")
    lines = ["", *Path(script).read_text().splitlines()]
    record(sprof, (), python, "awkward_lives.py", "subinterpreters")

    seen = set()
    for stack, _ in sprof.stacks().having(r";in_\w+ \("):
        line = lines[int(re.search(r";subinterpreters \([^;]*:(\d+)\)", stack)[1])]
        names = ", ".join(re.findall(r";in_(\w+) \(", stack))
        assert line.partition("# ")[2].startswith(names), stack
        seen.add(names)
    assert "brief" in seen
    if minor_version(python) >= 11:
        assert {"older, newer", "newer, older"} <= seen
    else:
        assert sprof.stacks().having(re.escape(CUT)).seconds > 0.05


def test_recursion_beyond_the_limit_has_one_cut(sprof, source):
    record(sprof, source, SYSTEM_PYTHON, "awkward_lives.py", "recursion")
    spinning = sprof.stacks().having(";spin ")

    assert spinning
    assert {stack.partition(";recurse ")[0] for stack, _ in spinning} == {CUT}


@pytest.mark.parametrize("links", [100, 600])
def test_a_chain_of_imports_is_in_order(sprof, source, links):
    record(sprof, source, SYSTEM_PYTHON, "awkward_lives.py", "imports", links)
    spinning = sprof.stacks().having(";spin ")

    assert spinning
    for stack, _ in spinning:
        chain = [int(line) for line in re.findall(r"link_(\d+)\.py:\1\)", stack)]
        assert chain == list(range(chain[0], links + 1))
        assert stack.count(CUT) == (chain[0] != 1)
    assert links == 600 or not spinning.having(re.escape(CUT))


def test_a_stream_of_fresh_code_keeps_its_names(sprof, source):
    record(sprof, source, SYSTEM_PYTHON, "awkward_lives.py", "fresh_code", 1)
    pattern = r";(even|odd) \([^;]*;made_(\d+) \(<made (\d+)>:(\d+)\)"
    stacks = sprof.stacks()
    seen = {re.search(pattern, stack).groups() for stack, _ in stacks.having(";made_")}

    assert len(seen) > 20
    assert not stacks.having("unknown Python code")
    for parity, name, file, line in seen:
        number = int(name)
        assert (parity, file, int(line)) == (("even", "odd")[number % 2], name, number % 7 + 1)


def test_compiled_code_keeps_its_callers(sprof, torch_python):
    sprof.record(
        torch_python, sprof.program("awkward_lives.py"), "compiled", "eager", options=("-F", 499)
    )
    stacks = sprof.stacks("--ignore", r"convert_frame\.py|_find_and_load")
    model = r";compiled \(.*;compiled\.<locals>\.model \("

    for work in (r"aten::sin", r"aten::cos", r";spin \("):
        assert stacks.having(work)
        assert not stacks.having(work).lacking(model)
    assert not stacks.having(r"resume_in.*aten::sin|unknown Python code")
    assert not stacks.having(r";spin \(").lacking(r";even \(")


def test_a_replaced_library_never_gets_the_other_ones_names(sprof, source):
    plugins = [sprof.program(f"libplugin_{name}.so") for name in ("first", "second")]
    record(sprof, source, SYSTEM_PYTHON, "awkward_lives.py", "libraries", *plugins)
    stacks = sprof.stacks()

    assert stacks.having(r";even \(.*plugin")
    assert stacks.having(r";odd \(.*plugin")
    assert not stacks.having(r";even \(.*second_plugin|;odd \(.*first_plugin")
    assert not stacks.having("plugin_work").lacking(r";(even|odd) \(")
