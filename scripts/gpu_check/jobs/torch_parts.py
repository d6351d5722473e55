"""What the jobs on PyTorch share.

They count on sin_() and cos_(), each of which launches one kernel that nothing else does.
"""

import time
from collections.abc import Callable

import torch  # type: ignore[import-not-found]

SIN, COS = "sin_kernel_cuda", "cos_kernel_cuda"
WARM_UP_STEPS = 3


def some_values(count: int = 1 << 24) -> torch.Tensor:
    return torch.ones(count, device="cuda")


def repeat(operation: Callable[[], object], times: int) -> None:
    for _ in range(times):
        operation()
    torch.cuda.synchronize()


def training_step() -> Callable[[], None]:
    """Of a small MLP. Each step launches SIN once."""
    layers = torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 256)
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    batch = torch.ones(64, 256, device="cuda")

    def step() -> None:
        optimizer.zero_grad()
        model(batch.sin_()).square().mean().backward()
        optimizer.step()

    return step


def capture(step: Callable[[], None], lasting_s: float = 0) -> torch.cuda.CUDAGraph:
    """Runs the step WARM_UP_STEPS times first. The graph does not keep its tensors alive."""
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        repeat(step, WARM_UP_STEPS)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
        time.sleep(lasting_s)
    return graph


def trace_with_torch_profiler(values: torch.Tensor, launches: int = 200) -> dict[str, float]:
    """Launches COS under it."""
    kinds = torch.profiler.ProfilerActivity
    with torch.profiler.profile(activities=[kinds.CPU, kinds.CUDA]) as profiler:
        began = time.monotonic()
        # It leaves out what the GPU's clock puts just outside its window.
        time.sleep(0.05)
        repeat(values.cos_, launches)
        time.sleep(0.05)
    on_device = torch.autograd.DeviceType.CUDA
    traced = sum(each.device_type == on_device and COS in each.name for each in profiler.events())
    return {"launched_under_profiler": launches, "traced": traced, "began": began}
