"""The cubin line reader, on real cubins and against the real CUPTI."""

import subprocess
from pathlib import Path

import pytest
from conftest import lacks
from gpu_harness import (
    KERNELS_SOURCE,
    compile_cubin,
    instructions,
    marked_lines,
    nvcc,
    real_cupti,
    standin_folder,
)

LINES = marked_lines(KERNELS_SOURCE.read_text())

TRITON_KERNEL = """
import sys, triton, triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def grow(x):
    return tl.exp(x) * 2.0  # line: grow

@triton.jit
def softmax(source, target):
    i = tl.arange(0, 1024)
    y = grow(tl.load(source + i))  # line: call
    tl.store(target + i, y / tl.sum(y, 0))

source = triton.compiler.ASTSource(softmax, {"source": "*fp32", "target": "*fp32"})
cubin = triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]
open(sys.argv[1], "wb").write(cubin)
"""


def frame(function, line):
    return f"{function}@{KERNELS_SOURCE}:{LINES[line]}"


def checked_against_cupti(sprof, cubin):
    """The distinct stacks of frames, once each instruction's innermost has matched CUPTI's."""
    found = instructions(sprof, cubin, real_cupti(sprof))
    for instruction in found:
        innermost = instruction.frames[-1].partition("@")[2] if instruction.frames else ""
        assert innermost == instruction.cupti, instruction
    return {tuple(instruction.frames) for instruction in found}


@pytest.mark.parametrize("architecture", ["80", "90", "100", "121"])
def test_lines_and_inlined_frames(sprof, architecture):
    known = subprocess.check_output([nvcc(sprof), "--list-gpu-code"], text=True).split()
    if f"sm_{architecture}" not in known:
        lacks(f"an nvcc that knows sm_{architecture}")
    cubin = compile_cubin(sprof, "kernels", "-lineinfo", f"-arch=sm_{architecture}")

    stacks = checked_against_cupti(sprof, cubin)

    polynomial, square = frame("_Z10polynomialf", "polynomial"), frame("_Z6squaref", "square")
    assert {(frame("", "load"),), (frame("", "store"),), (frame("", "calling"),)} <= stacks
    # `nested` is not the first function of the table, whose rows libdw counts from.
    assert {stack for stack in stacks if stack[-1:] == (square,)} == {
        (frame("", "nested"), polynomial, square),
        (frame("_Z8outlinedPKfi", "outlined"), square),
    }


def test_linked_units_get_no_wrong_names(sprof):
    sources = {
        "far": """__device__ __forceinline__ float cube(float x) { return x * x * x + 2; }
                  __device__ float far(float x) { return cube(x) + cube(x + 1); }""",
        "near": """extern __device__ float far(float x);
                   __device__ __forceinline__ float shift(float x) { return x * x + 7; }
                   __global__ void near(float* p) { *p = shift(far(*p)); }""",
    }
    units = []
    for name, text in sources.items():
        source = sprof.directory / f"{name}.cu"
        source.write_text(text)
        options = ("-lineinfo", "-arch=sm_90", "-rdc=true")
        units.append(compile_cubin(sprof, name, *options, source=source))
    linked = sprof.directory / "linked.cubin"
    nvlink = Path(nvcc(sprof)).resolve().with_name("nvlink")
    subprocess.run([nvlink, "-arch=sm_90", *units, "-o", linked], check=True)

    inlined = {stack[1] for stack in checked_against_cupti(sprof, linked) if len(stack) > 1}

    folder = sprof.directory
    assert inlined == {f"_Z4cubef@{folder}/far.cu:1", f"(inlined)@{folder}/near.cu:2"}


def test_triton_kernel_has_python_lines(sprof, torch_python):
    source, cubin = sprof.directory / "softmax.py", sprof.directory / "softmax.cubin"
    source.write_text(TRITON_KERNEL)
    environment = {"TRITON_CACHE_DIR": str(sprof.directory), "PATH": "/usr/bin:/bin"}
    subprocess.run([torch_python, source, cubin], check=True, env=environment)

    stacks = checked_against_cupti(sprof, cubin)

    lines = marked_lines(TRITON_KERNEL)
    places = {tuple(each.partition("@")[2] for each in stack) for stack in stacks}
    assert (f"{source}:{lines['call']}", f"{source}:{lines['grow']}") in places


def test_cubin_without_a_line_table(sprof):
    assert checked_against_cupti(sprof, compile_cubin(sprof, "plain", "-arch=sm_90")) == {()}


def test_damaged_cubins_do_no_harm(sprof):
    nvcc(sprof)
    folder = standin_folder(sprof)
    command = [folder / "cubin_lines", folder / "kernels.cubin", "--damage"]

    with_lines, copies = map(int, subprocess.check_output(command, timeout=120).split())

    assert copies / 2 < with_lines < copies


@pytest.mark.parametrize("other", ["/dev/null", "/etc/passwd", "/bin/true"])
def test_other_files_are_no_cubins(sprof, other):
    with pytest.raises(subprocess.CalledProcessError) as failure:
        instructions(sprof, other)
    assert "is no cubin" in failure.value.stderr
