"""What the checks need from a recording, read through sprof's own reports."""

import json
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Kernel:
    seconds: float = 0
    calls: int = 0
    samples: int = 0


@dataclass
class Profile:
    kernels: dict[str, Kernel] = field(default_factory=dict)
    stacks: dict[str, int] = field(default_factory=dict)  # Folded, with GPU microseconds.
    notes: list[str] = field(default_factory=list)  # What sprof says is missing.

    def kernel(self, name: str) -> Kernel:
        return self.kernels.get(name, Kernel())

    @property
    def samples(self) -> int:
        return sum(kernel.samples for kernel in self.kernels.values())

    def seconds_under(self, pattern: str) -> float:
        return sum(us for stack, us in self.stacks.items() if re.search(pattern, stack)) / 1e6

    def share_under(self, pattern: str, kernel: str) -> float:
        """Of that kernel's time."""
        frame = rf"(?=(.*;)?{kernel}\b)"
        whole = self.seconds_under(f"^{frame}")
        return self.seconds_under(f"^{frame}.*{pattern}") / whole if whole else 0


def read_profile(sprof: Path, recording: Path) -> Profile:
    def report(*options: str) -> str:
        words = [str(sprof), "report", str(recording), *options]
        return subprocess.run(words, check=True, capture_output=True, text=True, timeout=20).stdout

    recording.with_suffix(".txt").write_text(report("--by-kernel"))
    table = json.loads(report("--by-kernel", "--format", "json"))
    profile = Profile(notes=table["warnings"])
    for row in table["rows"]:
        # Instances of one template may share a name.
        known = profile.kernel(row["name"])
        profile.kernels[row["name"]] = Kernel(
            known.seconds + row["self_s"],
            known.calls + row["calls"],
            known.samples + row["pc_samples"],
        )
    for line in report("--metric", "gpu", "--folded", "--unit", "us").splitlines():
        stack, _, microseconds = line.rpartition(" ")
        profile.stacks[stack] = int(microseconds)
    return profile
