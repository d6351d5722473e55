"""What does the default mode cost beyond CPU sampling, and which part of it is dear?"""

from collections.abc import Iterator

from gpu_check import catalog as jobs
from gpu_check.check import Check
from gpu_check.judges import costs, device_memory


def checks() -> Iterator[Check]:
    for job in (jobs.COMPUTE, jobs.LSTM, jobs.RSSM):
        yield Check("slowdown against off", [job.run("off"), job.run("auto")], costs)
    for job in (jobs.COMPUTE, jobs.LSTM):
        for part in ("kernels", "stacks"):
            alone = job.run("auto").setting(f"only-{part}", parts=part)
            yield Check("slowdown against off", [job.run("off"), alone], costs)
    runs = [jobs.COMPUTE.run("off"), jobs.COMPUTE.run("auto")]
    yield Check("device memory taken", runs, device_memory)
