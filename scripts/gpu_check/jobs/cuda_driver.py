"""The little of CUDA's driver API that the jobs need. It starts in a fraction of PyTorch's time."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_float, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

DATA_BYTES = 512 << 20  # kWords in kernels.cu.
MULTIPROCESSOR_COUNT, CAPABILITY_MAJOR, CAPABILITY_MINOR = 16, 75, 76
# Four warps keep a scheduler busy. More would queue on the first hot line, and swell its share.
THREADS_PER_BLOCK, BLOCKS_PER_MULTIPROCESSOR = 256, 2


class CudaError(Exception):
    pass


class Gpu:
    """Device 0, with one stream and one zeroed array."""

    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.call("cuCtxSetCurrent", self.create("cuDevicePrimaryCtxRetain", 0))
        self.blocks = BLOCKS_PER_MULTIPROCESSOR * self.attribute(MULTIPROCESSOR_COUNT)
        self.stream = self.create("cuStreamCreate", 1)
        self.data = self.create("cuMemAlloc_v2", c_size_t(DATA_BYTES))
        self.zero(DATA_BYTES)
        self.synchronize()

    def call(self, name: str, *arguments: object) -> None:
        if result := getattr(self.driver, name)(*arguments):
            raise CudaError(f"{name} gave CUDA error {result}")

    def create(self, name: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self.call(name, byref(handle), *arguments)
        return handle

    def integer(self, name: str, *arguments: object) -> int:
        value = c_int()
        self.call(name, byref(value), *arguments)
        return value.value

    def attribute(self, which: int) -> int:
        return self.integer("cuDeviceGetAttribute", which, 0)

    def name(self) -> str:
        text = ctypes.create_string_buffer(256)
        self.call("cuDeviceGetName", text, len(text), 0)
        return text.value.decode()

    def used_bytes(self) -> int:
        free, total = c_size_t(), c_size_t()
        self.call("cuMemGetInfo_v2", byref(free), byref(total))
        return total.value - free.value

    def load(self, cubin: str) -> c_void_p:
        return self.create("cuModuleLoadData", Path(cubin).read_bytes())

    def kernel(self, module: c_void_p, name: str) -> c_void_p:
        return self.create("cuModuleGetFunction", module, name.encode())

    def launch(self, kernel: c_void_p, rounds: int) -> None:
        first = c_uint64(max(rounds, 1))
        arguments = (c_void_p * 2)(ctypes.addressof(first), ctypes.addressof(self.data))
        shape = (self.blocks, 1, 1, THREADS_PER_BLOCK, 1, 1)
        self.call("cuLaunchKernel", kernel, *shape, 0, self.stream, arguments, None)

    def zero(self, size: int) -> None:
        self.call("cuMemsetD8Async", self.data, 0, c_size_t(size), self.stream)

    def copy(self, size: int) -> None:
        target = c_void_p((self.data.value or 0) + size)
        self.call("cuMemcpyDtoDAsync_v2", target, self.data, c_size_t(size), self.stream)

    def synchronize(self) -> None:
        self.call("cuStreamSynchronize", self.stream)

    def capture(self, work: Callable[[], None]) -> c_void_p:
        graph = c_void_p()
        self.call("cuStreamBeginCapture_v2", self.stream, 0)
        work()
        self.call("cuStreamEndCapture", self.stream, byref(graph))
        return self.create("cuGraphInstantiateWithFlags", graph, c_uint64(0))

    def seconds_of(self, work: Callable[[], None]) -> float:
        """By CUDA events."""
        first, last = (self.create("cuEventCreate", 0) for _ in range(2))
        self.call("cuEventRecord", first, self.stream)
        work()
        self.call("cuEventRecord", last, self.stream)
        self.synchronize()
        milliseconds = c_float()
        self.call("cuEventElapsedTime", byref(milliseconds), first, last)
        return milliseconds.value / 1000
