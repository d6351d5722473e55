"""The results, as Markdown."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from gpu_check.check import FAIL, MEASURED, NOT_RUN, PASS
from gpu_check.groups import GROUPS
from gpu_check.runs import Outcome


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cell.replace('|', '/') for cell in row)} |" for row in lines)


def tally(verdicts: Iterable[str]) -> str:
    counts = Counter(verdicts)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in (PASS, FAIL, NOT_RUN, MEASURED))


def summarize(machine: str, outcomes: Mapping[str, Outcome]) -> tuple[str, bool]:
    """The text, and whether some check passed and none failed."""
    rows = [
        (group, check.title, *check.result(outcomes))
        for group, checks in GROUPS.items()
        for check in checks
    ]
    notes = {
        note: name for name, run in reversed(list(outcomes.items())) for note in run.profile.notes
    }
    parts = [
        machine,
        "\n".join(f"- {name}: {note}" for note, name in notes.items()),
        table(["Group", "Check", "Result", "Detail"], rows),
        "\n".join(f"- {name}: {tally(r[2] for r in rows if r[0] == name)}" for name in GROUPS),
    ]
    verdicts = {verdict for _, _, verdict, _ in rows}
    return "\n\n".join(filter(None, parts)) + "\n", PASS in verdicts and FAIL not in verdicts
