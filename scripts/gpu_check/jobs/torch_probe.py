"""Prints PyTorch's version and the libcupti that it loads. Fails if it cannot use a GPU."""

import json
from pathlib import Path

import torch  # type: ignore[import-not-found]

torch.ones(1, device="cuda").item()
mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
cupti = next((path for path in mapped if "libcupti.so" in path), None)
print(json.dumps({"version": torch.__version__, "cupti": cupti}))
