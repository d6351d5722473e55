"""Is the peak of GPU memory PyTorch's own, and do the right lines hold it?"""

import re
from collections.abc import Iterator

from gpu_check import catalog as jobs
from gpu_check.check import Check, Verdict
from gpu_check.judges import all_of, line_pattern
from gpu_check.runs import Outcome


def peak_agrees(run: Outcome) -> Verdict:
    found, true = run.profile.views[jobs.PEAK_BY_LINE]["total"], run.printed["peak_bytes"]
    return abs(found - true) <= 0.01 * true, f"{found:,} bytes for PyTorch's {true:,}"


def lines_have_their_shares(run: Outcome) -> Verdict:
    table = run.profile.views[jobs.PEAK_BY_LINE]

    def judge(name: str, true_bytes: int) -> Verdict:
        line = line_pattern("tensors_job.py", f"line: {name}")
        found = sum(row["self"] for row in table["rows"] if re.search(line, row["name"]))
        share, true = found / table["total"], true_bytes / run.printed["peak_bytes"]
        return abs(share - true) <= 0.03, f"{name} {share:.1%} for {true:.1%}"

    return all_of(*(judge(*line) for line in run.printed["held"].items()))


def checks() -> Iterator[Check]:
    run = jobs.TENSORS.run("auto")
    yield Check("the peak within 1% of max_memory_allocated()", [run], peak_agrees)
    yield Check("each line within 3 points of its share", [run], lines_have_their_shares)
