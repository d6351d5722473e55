"""The runs to make, the most telling first, in case time runs out."""

from dataclasses import dataclass, replace
from pathlib import Path

JOBS = Path(__file__).resolve().parent / "jobs"
ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests/workloads"
NATIVE = ("-m", "gpu_check.jobs.native")

MODES = ("off", "time", "pc", "auto")
PARTS = ("kernels", "stacks", "pc")
NATIVE_JOBS = ("memory", "compute", "graph")
TORCH_JOBS = ("resnet", "lstm", "rssm", "triton")
PERIODS = (18, 20, 22)
SMALL_BUFFER_MIB = 16

TORCH_COMMANDS = {
    "resnet": (WORKLOADS / "resnet_infer.py", "--device=cuda", "--batch=128", "--steps=200"),
    "lstm": (WORKLOADS / "lstm_step.py", "--device=cuda"),
    "rssm": (WORKLOADS / "rssm_train.py", "--device=cuda", "--steps=15"),
    "triton": (JOBS / "triton_job.py",),
    "nccl": (JOBS / "nccl_job.py",),
    "profiler": (WORKLOADS / "rssm_train.py", "--device=cuda", "--steps=1", "--torch-profiler"),
}


@dataclass(frozen=True)
class Run:
    job: str
    mode: str | None  # For --gpu. None runs the job without sprof.
    variant: str = ""
    variables: tuple[tuple[str, object], ...] = ()
    seconds: float = 2  # Of GPU work, in a job of native.py.
    unprivileged: bool = False

    @property
    def name(self) -> str:
        return f"{self.job}.{self.variant or self.mode or 'alone'}"

    @property
    def needs_torch(self) -> bool:
        return self.job in TORCH_COMMANDS

    @property
    def is_optional(self) -> bool:
        """Whether a sound machine may be unable to make it."""
        return self.job == "nccl" or self.unprivileged

    @property
    def arguments(self) -> tuple[object, ...]:
        return TORCH_COMMANDS.get(self.job, (*NATIVE, self.job, self.seconds))

    @property
    def timeout_s(self) -> float:
        return 60 if self.needs_torch else 2 * self.seconds + 20

    def setting(self, variant: str, **variables: object) -> "Run":
        named = tuple((f"SPROF_GPU_{name.upper()}", value) for name, value in variables.items())
        return replace(self, variant=variant, variables=named)


def plan(seconds: float, soak_seconds: float) -> list[Run]:
    def run(job: str, mode: str | None) -> Run:
        return Run(job, mode, seconds=seconds)

    def parts(job: str) -> list[Run]:
        return [run(job, "pc").setting(f"only-{part}", parts=part) for part in PARTS]

    mixed = run("mixed", "pc")
    return [
        *(run(job, mode) for job in NATIVE_JOBS for mode in (None, *MODES)),
        *(run(job, mode) for job in TORCH_JOBS for mode in MODES),
        *parts("compute"),
        *parts("lstm"),
        *(mixed.setting(f"period-{period}", pc_period=period) for period in PERIODS),
        mixed.setting("small-buffer", pc_buffer_mib=SMALL_BUFFER_MIB),
        run("twins", "pc"),
        run("abandon", "pc"),
        replace(run("compute", "pc"), variant="unprivileged", unprivileged=True),
        Run("soak", "auto", seconds=soak_seconds),
        run("nccl", "auto"),
        run("profiler", "auto"),
        # Last, as it may leave the GPU's sampler stuck.
        run("abandon", "pc").setting("overflow", pc_period=5, pc_buffer_mib=1),
    ]
