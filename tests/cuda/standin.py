"""Drives the stand-in CUDA driver and CUPTI. README.md has an example."""

import ctypes
import json
import os
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int64, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path

HERE = Path(__file__).resolve().parent
LAUNCH_CALLS = [
    call + twin
    for call in ("cuLaunchKernel", "cuLaunchKernelEx", "cuLaunchCooperativeKernel")
    for twin in ("", "_ptsz")
]


class LaunchConfig(ctypes.Structure):
    _fields_ = [
        ("sizes", c_uint * 7),
        ("stream", c_void_p),
        ("attributes", c_void_p),
        ("attribute_count", c_uint),
    ]


def check(result):
    if result != 0:
        raise RuntimeError(f"CUDA error {result}")


class Cuda:
    """Initializes CUDA, makes device 0 current, and prints the truth when the process exits.

    `cupti` is the library to load first, as PyTorch does, or None for none. `failing` maps CUPTI
    functions to the errors that they return.
    """

    def __init__(self, cupti="", failing=None, **settings):
        self.driver = ctypes.CDLL(str(HERE / "libcuda.so.1"))
        self.driver.standin_set.restype = ctypes.c_bool
        self.driver.standin_truth.restype = c_char_p
        self.launcher = ctypes.CDLL(str(HERE / "liblauncher.so"))
        self.set(**settings)
        if cupti is not None:
            major = 13 if settings.get("version", 130000) >= 130000 else 12
            self.cupti = ctypes.CDLL(str(cupti or HERE / f"libcupti.so.{major}"))
        for call, result in (failing or {}).items():
            self.fail(call, result)
        self.driver.standin_print_truth_at_exit()
        check(self.driver.cuInit(0))
        self.libraries = {}
        self.use_device(0)

    def set(self, **settings):
        for name, value in settings.items():
            if not self.driver.standin_set(name.encode(), c_int64(value)):
                raise KeyError(f"the stand-in has no setting {name}")

    def fail(self, call, result):
        getattr(self.cupti, call)  # Raises if it is misspelt.
        self.cupti.standin_fail(call.encode(), result)

    def truth(self):
        return json.loads(self.driver.standin_truth())

    def print_truth(self):
        """For a process that will not get to exit."""
        print(json.dumps(self.truth()), flush=True)

    def create(self, call, *arguments):
        handle = c_void_p()
        check(getattr(self.driver, call)(byref(handle), *arguments))
        return handle

    def use_device(self, device):
        """For the calling thread."""
        check(self.driver.cuCtxSetCurrent(self.create("cuDevicePrimaryCtxRetain", device)))
        self.device = device

    def reset_device(self):
        check(self.driver.cuDevicePrimaryCtxReset_v2(self.device))
        self.libraries.pop(self.device, None)

    def load(self, cubin):
        """Takes the name of one of the build's cubins, or an image."""
        image = cubin if isinstance(cubin, bytes) else (HERE / f"{cubin}.cubin").read_bytes()
        return self.create("cuModuleLoadData", image)

    def unload(self, module):
        check(self.driver.cuModuleUnload(module))

    def kernel(self, name, module=None, spots=()):
        """A spot is (offset, stall reason, weight), and perhaps the device function it is in.

        With no module, the kernel is a library's, which has no line table.
        """
        if module is None:
            if self.device not in self.libraries:
                self.libraries[self.device] = self.load(empty_cubin())
            module = self.libraries[self.device]
        kernel = self.create("cuModuleGetFunction", module, os.fsencode(name))
        for offset, reason, weight, *function in spots:
            where = function[0] if function else kernel
            self.driver.standin_add_spot(
                kernel, where, c_uint64(offset), reason.encode(), c_uint64(weight)
            )
        return kernel

    def stream(self):
        return self.create("cuStreamCreate", 0)

    def launch(self, kernel, ns, stream=None, call="cuLaunchKernel", blocks=1):
        duration = c_uint64(ns)
        arguments = (c_void_p * 1)(ctypes.addressof(duration))
        function = getattr(self.driver, call)
        if "Ex" in call:
            check(function(byref(LaunchConfig((blocks, 1, 1), stream)), kernel, arguments, None))
        else:
            check(function(kernel, blocks, 1, 1, 1, 1, 1, 0, stream, arguments, None))

    def launch_many(self, kernels, launches, ns, stream=None):
        """Launches the kernels in turn from a loop in C."""
        array = (c_void_p * len(kernels))(*kernels)
        count = c_size_t(len(kernels))
        check(self.launcher.launch_many(array, count, stream, c_uint64(launches), c_uint64(ns)))

    def copy(self, direction, ns, stream=None):
        """`direction` is HtoD, DtoH or DtoD. Each byte takes a nanosecond."""
        check(
            getattr(self.driver, f"cuMemcpy{direction}Async_v2")(None, None, c_size_t(ns), stream)
        )

    def copy_to_peer(self, ns, stream=None):
        check(self.driver.cuMemcpyPeerAsync(None, None, None, None, c_size_t(ns), stream))

    def copy_block(self, *sizes):
        """Takes the width and height, and perhaps the depth. They end the driver's structure."""
        words = {2: 16, 3: 25}[len(sizes)]
        copy = (c_size_t * words)(*[0] * (words - len(sizes)), *sizes)
        check(getattr(self.driver, f"cuMemcpy{len(sizes)}DAsync_v2")(copy, None))

    def copy_batch(self, *ns):
        sizes, count = (c_size_t * len(ns))(*ns), c_size_t(len(ns))
        check(self.driver.cuMemcpyBatchAsync_v2(None, None, sizes, count, None, None, None, None))

    def fill(self, ns, stream=None):
        check(self.driver.cuMemsetD8Async(None, 0, c_size_t(ns), stream))

    def read_back(self, ns):
        """Spins until the default stream has made the copy."""
        check(self.driver.cuMemcpyDtoH_v2(None, None, c_size_t(ns)))

    def synchronize(self, stream=None):
        """Spins until the stream, or else the whole device, is idle."""
        check(self.driver.cuStreamSynchronize(stream) if stream else self.driver.cuCtxSynchronize())

    @contextmanager
    def capture(self, stream):
        """Gives the graph, which holds the stream's work once the block has ended."""
        graph, captured = c_void_p(), c_void_p()
        check(self.driver.cuStreamBeginCapture_v2(stream, 0))
        yield graph
        check(self.driver.cuStreamEndCapture(stream, byref(captured)))
        check(self.driver.cuGraphInstantiateWithFlags(byref(graph), captured, c_uint64(0)))

    def replay(self, graph, stream=None, call="cuGraphLaunch"):
        check(getattr(self.driver, call)(graph, stream))


def empty_cubin():
    """An ELF header for NVIDIA's machine type, and no sections."""
    header = bytearray(64)
    header[:7] = b"\x7fELF\x02\x01\x01"
    header[16], header[18], header[20], header[40], header[52], header[58] = 2, 190, 1, 64, 64, 64
    return bytes(header)
