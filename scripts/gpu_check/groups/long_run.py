"""Does the default mode stay flat and exact while PyTorch trains?"""

from collections.abc import Iterator

from gpu_check import catalog as jobs
from gpu_check.check import Check
from gpu_check.judges import delivery, soak_checks


def checks() -> Iterator[Check]:
    yield from soak_checks(jobs.TORCH_SOAK.run("auto"))
    yield delivery(jobs.NCCL.run("auto"))
