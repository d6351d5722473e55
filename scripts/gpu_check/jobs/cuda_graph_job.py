"""Captures a training step as a CUDA graph, and replays it."""

import json

import torch  # type: ignore[import-not-found]

from gpu_check.jobs.torch_parts import SIN, WARM_UP_STEPS, capture, training_step

REPLAYS = 2000
# Long enough for sprof's thread to do its rounds, where a wrong call invalidates the capture.
CAPTURE_S = 1.5

if __name__ == "__main__":
    step = training_step()
    graph = capture(step, CAPTURE_S)
    for _ in range(REPLAYS):
        graph.replay()  # line: replay
    torch.cuda.synchronize()
    print(json.dumps({"calls": {SIN: WARM_UP_STEPS + REPLAYS}}))
