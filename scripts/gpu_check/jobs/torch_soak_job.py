"""Trains one model eagerly, and another from a CUDA graph. Argument: for how many seconds."""

import json
import sys

import torch  # type: ignore[import-not-found]

from gpu_check.jobs.soaking import soak_figures
from gpu_check.jobs.torch_parts import SIN, WARM_UP_STEPS, capture, repeat, training_step


class Training:
    def __init__(self) -> None:
        self.eager_step, self.captured_step = training_step(), training_step()
        self.graph = capture(self.captured_step)
        repeat(self.eager_step, WARM_UP_STEPS)
        self.steps = 2 * WARM_UP_STEPS

    def work(self, _elapsed_s: float) -> int:
        self.eager_step()
        self.graph.replay()
        self.steps += 2
        return 2


def device_bytes() -> int:
    free, total = torch.cuda.mem_get_info()
    return int(total - free)


if __name__ == "__main__":
    training = Training()
    figures = soak_figures(float(sys.argv[1]), training.work, torch.cuda.synchronize, device_bytes)
    print(json.dumps({**figures, "calls": {SIN: training.steps}}))
