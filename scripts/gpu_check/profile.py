"""What the checks need from a recording, read through sprof's own reports."""

import json
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Kernel:
    seconds: float = 0
    calls: int = 0
    samples: int = 0

    def __add__(self, other: "Kernel") -> "Kernel":
        return Kernel(
            self.seconds + other.seconds, self.calls + other.calls, self.samples + other.samples
        )


@dataclass
class Profile:
    kernels: dict[str, Kernel] = field(default_factory=dict)
    stacks: dict[str, int] = field(default_factory=dict)  # Folded, with GPU microseconds.
    notes: list[str] = field(default_factory=list)  # What sprof says is missing.
    devices: list[dict[str, Any]] = field(default_factory=list)
    views: dict[str, Any] = field(default_factory=dict)  # The JSON of each of Job.views.

    def kernel(self, pattern: str) -> Kernel:
        """The sum of those with that word in their full names."""
        word = re.compile(rf"\b{pattern}\b")
        return sum((each for name, each in self.kernels.items() if word.search(name)), Kernel())

    @property
    def samples(self) -> int:
        return sum(kernel.samples for kernel in self.kernels.values())

    def seconds_under(self, pattern: str) -> float:
        return sum(us for stack, us in self.stacks.items() if re.search(pattern, stack)) / 1e6

    def share_under(self, pattern: str, kernel: str) -> float:
        """Of that kernel's time."""
        frame = rf"(?=.*\b{kernel}\b)"
        whole = self.seconds_under(f"^{frame}")
        return self.seconds_under(f"^{frame}.*{pattern}") / whole if whole else 0


def read_profile(sprof: Path, recording: Path, views: Sequence[str]) -> Profile:
    def report(*options: str) -> str:
        words = [str(sprof), "report", str(recording), *options]
        return subprocess.run(words, check=True, capture_output=True, text=True, timeout=20).stdout

    recording.with_suffix(".txt").write_text(report("--by-kernel"))
    table = json.loads(report("--by-kernel", "--full-names", "--format", "json"))
    profile = Profile(notes=table["warnings"], devices=table.get("devices", []))
    for row in table["rows"]:
        kernel = Kernel(row["self_s"], row["calls"], row["pc_samples"])
        profile.kernels[row["name"]] = profile.kernels.get(row["name"], Kernel()) + kernel
    profile.views = {view: json.loads(report(*view.split(), "--format", "json")) for view in views}
    for line in report("--metric", "gpu", "--folded", "--unit", "us").splitlines():
        stack, _, microseconds = line.rpartition(" ")
        profile.stacks[stack] = int(microseconds)
    return profile
