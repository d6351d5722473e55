"""The results, as Markdown."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from gpu_check.checks import FAIL, MEASURED, NOT_RUN, PASS, all_checks, slowdown
from gpu_check.plan import MODES, NATIVE_JOBS, TORCH_JOBS
from gpu_check.runner import Outcome


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cell.replace('|', '/') for cell in row)} |" for row in lines)


def overhead(outcomes: Mapping[str, Outcome], job: str, mode: str) -> str:
    base, run = (outcomes.get(f"{job}.{each}", Outcome()) for each in ("off", mode))
    if not (base.printed and run.printed):
        return "failed" if run.failure else "-"
    return f"{run.printed['loop_s']:.3f} s" if mode == "off" else f"{slowdown(base, run):+.1%}"


def summarize(machine: str, outcomes: Mapping[str, Outcome]) -> tuple[str, bool]:
    """The text, and whether no check failed."""
    rows = [(check.group, check.what, *check.result(outcomes)) for check in all_checks()]
    counts = Counter(verdict for _, _, verdict, _ in rows)
    overheads = [
        [job, *(overhead(outcomes, job, mode) for mode in MODES)]
        for job in (*NATIVE_JOBS, *TORCH_JOBS)
    ]
    notes = {
        note: name for name, run in reversed(list(outcomes.items())) for note in run.profile.notes
    }
    parts = [
        machine,
        "\n".join(f"- {name}: {note}" for note, name in notes.items()),
        table(["Group", "Check", "Result", "Detail"], rows),
        "Loop time with `--gpu off`, and each mode's overhead, from one run each:",
        table(["Job", *MODES], overheads),
        ", ".join(f"{counts[verdict]} {verdict}" for verdict in (PASS, FAIL, NOT_RUN, MEASURED)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n", counts[FAIL] == 0 and counts[PASS] > 0
