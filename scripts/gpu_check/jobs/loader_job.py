"""Starves the GPU with a slow DataLoader, whose workers are forked after CUDA has started."""

import json
import time

import torch  # type: ignore[import-not-found]

from gpu_check.jobs.torch_parts import SIN, repeat, some_values

BATCHES, WORKERS, BATCH_S = 80, 2, 0.1


class SlowBatches:
    def __len__(self) -> int:
        return BATCHES

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(BATCH_S)
        return torch.full((1024,), float(index))


if __name__ == "__main__":
    repeat(some_values(1024).sin_, 1)
    loader = torch.utils.data.DataLoader(
        SlowBatches(), batch_size=None, num_workers=WORKERS, multiprocessing_context="fork"
    )
    start, working_s = time.monotonic(), 0.0
    for batch in loader:  # line: loader
        arrived = time.monotonic()
        batch.cuda().sin_().sum().item()
        working_s += time.monotonic() - arrived
    waited_s = time.monotonic() - start - working_s
    print(json.dumps({"waited_s": waited_s, "calls": {SIN: 1 + BATCHES}}))
