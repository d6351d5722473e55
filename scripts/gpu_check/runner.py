"""Makes the runs, each under a time-out and all under a deadline."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpu_check.plan import JOBS, NATIVE, ROOT, Run
from gpu_check.profile import Profile, read_profile

NOBODY = 65534
HANGS_TO_GIVE_UP = 2


class SetupError(Exception):
    pass


@dataclass
class Outcome:
    not_run: str = ""  # Why not.
    failure: str = ""
    printed: Any = None  # The job's JSON.
    profile: Profile = field(default_factory=Profile)


def execute(command: Sequence[object], log: Path, timeout_s: float, **options: Any) -> Outcome:
    with log.open("w") as output:
        print(*command, file=output, flush=True)
        process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            **options,
        )
    try:
        status = process.wait(timeout_s)
    except subprocess.TimeoutExpired:
        return Outcome(failure=f"timed out after {timeout_s:.0f} s")
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            # A process that is stuck in the driver outlives even that.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(2)
    lines = log.read_text(errors="replace").splitlines()[1:]
    if status != 0:
        own = [line for line in lines if line and not line.startswith("sprof: ")]
        return Outcome(failure=f"exit status {status}: {(own or lines or [''])[-1]}")
    for line in lines:
        with contextlib.suppress(ValueError):
            if line.startswith("{"):
                return Outcome(printed=json.loads(line))
    return Outcome(printed={})


class Runner:
    def __init__(self, sprof: Path, folder: Path, deadline: float) -> None:
        self.sprof, self.folder, self.deadline = sprof, folder, deadline
        search_path = filter(None, [str(ROOT / "scripts"), os.environ.get("PYTHONPATH")])
        self.environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(search_path),
            "TRITON_CACHE_DIR": str(folder / "triton"),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        self.hangs: Counter[str | None] = Counter()
        self.has_torch = False
        self.gpu: Mapping[str, Any] = {}

    def step(self, name: str, *command: object) -> Outcome:
        log = self.folder / f"{name}.log"
        timeout_s = min(90, self.deadline - time.monotonic())
        return execute(command, log, timeout_s, cwd=self.folder, env=self.environment)

    def require(self, name: str, remedy: str, *command: object) -> Any:
        outcome = self.step(name, *command)
        if outcome.failure:
            raise SetupError(f"{remedy} ({outcome.failure})")
        return outcome.printed

    def prepare(self, with_torch: bool) -> str:
        """Describes the machine."""
        if not self.sprof.exists():
            raise SetupError(f"{self.sprof} is missing; build it, or use scripts/gpu-bundle")
        self.require("version", "sprof does not start here", self.sprof, "--version")
        native = (sys.executable, *NATIVE)
        remedy = "found no usable NVIDIA GPU; run this where nvidia-smi lists one"
        self.gpu = self.require("describe", remedy, *native, "describe", 0)
        nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
        if nvcc is None:
            raise SetupError("found no nvcc; put the CUDA toolkit's bin folder on PATH")
        build = (nvcc, "-cubin", "-lineinfo", f"-arch={self.gpu['architecture']}")
        for name, *options in [("kernels",), ("twin", "-DSECOND_TWIN")]:
            command = (*build, *options, JOBS / "kernels.cu", "-o", f"{name}.cubin")
            self.require(f"nvcc-{name}", "nvcc cannot compile for this GPU", *command)
        rates = self.require("calibrate", "the kernels do not run", *native, "calibrate", 0)
        (self.folder / "calibration.json").write_text(json.dumps(rates))
        torch = self.probe_torch() if with_torch else "not used"
        return (
            f"{self.gpu['count']} x {self.gpu['name']} ({self.gpu['architecture']}), driver for "
            f"CUDA {self.gpu['driver']}, Linux {os.uname().release}, PyTorch {torch}, "
            f"CUPTI {self.environment.get('SPROF_CUPTI', 'as sprof finds it')}"
        )

    def probe_torch(self) -> str:
        probe = self.step("torch", sys.executable, JOBS / "torch_probe.py")
        self.has_torch = not probe.failure
        if probe.failure:
            return f"unusable ({probe.failure})"
        # The jobs without PyTorch then test the same library.
        if probe.printed["cupti"]:
            self.environment.setdefault("SPROF_CUPTI", probe.printed["cupti"])
        return str(probe.printed["version"])

    def obstacle(self, run: Run) -> str:
        if run.needs_torch and not self.has_torch:
            return "needs PyTorch on the GPU; set PYTHON"
        if run.job == "nccl" and self.gpu["count"] < 2:
            return "needs two GPUs"
        if self.hangs[run.mode] >= HANGS_TO_GIVE_UP:
            return f"--gpu {run.mode} keeps timing out"
        return "out of time" if time.monotonic() + run.seconds + 5 > self.deadline else ""

    def make(self, run: Run) -> Outcome:
        if obstacle := self.obstacle(run):
            return Outcome(not_run=obstacle)
        recording = self.folder / f"{run.name}.data"
        record = (self.sprof, "record", "-o", recording, "--gpu", run.mode, "--")
        command = (*(record if run.mode else ()), sys.executable, *run.arguments)
        environment = self.environment | {name: str(value) for name, value in run.variables}
        if run.needs_torch and "SPROF_CUPTI" not in os.environ:
            environment.pop("SPROF_CUPTI", None)
        options: dict[str, Any] = {"cwd": self.folder, "env": environment}
        if run.unprivileged and os.geteuid() == 0:
            options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            os.chown(self.folder, NOBODY, NOBODY)
        timeout_s = min(run.timeout_s, self.deadline - time.monotonic())
        try:
            outcome = execute(command, self.folder / f"{run.name}.log", timeout_s, **options)
        except PermissionError as error:
            return Outcome(not_run=f"an unprivileged user cannot start it: {error}")
        finally:
            os.chown(self.folder, os.geteuid(), os.getegid())
        self.hangs[run.mode] += outcome.failure.startswith("timed out")
        if run.mode not in (None, "off") and not outcome.failure:
            try:
                outcome.profile = read_profile(self.sprof, recording)
            except subprocess.SubprocessError as error:
                outcome.failure = f"the report failed: {error}"
        return outcome
