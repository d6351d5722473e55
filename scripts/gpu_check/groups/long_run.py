"""Does the default mode stay flat and exact while PyTorch trains?"""

from collections.abc import Iterator

from gpu_check import catalog as jobs
from gpu_check.check import Check, Verdict
from gpu_check.judges import all_of, soak_checks
from gpu_check.runs import Outcome


def tells_communication_from_compute(run: Outcome) -> Verdict:
    profile, least = run.profile, 2 * run.printed["reductions"]
    calls = profile.kernel(r"nccl\w*").calls
    exposed_s = [device["exposed_communication_s"] for device in profile.devices]
    # The job computes nothing, so nothing hides its communication.
    return all_of(
        (calls >= least, f"{calls} calls, of at least {least}"),
        (len(exposed_s) == 2 and min(exposed_s) > 0, f"exposed on each GPU: {exposed_s} s"),
    )


def checks() -> Iterator[Check]:
    yield from soak_checks(jobs.TORCH_SOAK.run("auto"))
    what = "both ranks' NCCL kernels count as communication"
    yield Check(what, [jobs.NCCL.run("auto")], tells_communication_from_compute)
