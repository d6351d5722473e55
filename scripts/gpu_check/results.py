"""The folder of results. It is whole after each run, as the machine may go at any time."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from gpu_check.groups import GROUPS
from gpu_check.runs import Outcome
from gpu_check.tables import summarize

LARGEST_KEPT_BYTES = 1 << 20
# No more recordings go in from here on, so that the archive is small enough to fetch.
ROOM_FOR_RECORDINGS_BYTES = 12 << 20


class Results:
    def __init__(self, folder: Path, machine: str) -> None:
        self.folder, self.machine = folder, machine
        self.outcomes: dict[str, Outcome] = {}
        self.archive = folder / "details.zip"
        folder.mkdir(parents=True, exist_ok=True)
        zipfile.ZipFile(self.archive, "w").close()

    def write(self, scratch: Path) -> None:
        draft = self.folder / "results.md.new"
        draft.write_text(summarize(self.machine, self.outcomes)[0])
        draft.replace(self.folder / "results.md")
        self.keep_details(scratch)

    def keep_details(self, scratch: Path) -> None:
        has_room = self.archive.stat().st_size < ROOM_FOR_RECORDINGS_BYTES
        with zipfile.ZipFile(self.archive, "a", zipfile.ZIP_DEFLATED) as kept:
            for path in sorted(scratch.iterdir()):
                name = f"details/{path.name}"
                if not path.is_file() or name in kept.namelist():
                    continue
                if path.suffix != ".data":
                    kept.writestr(name, path.read_bytes()[-LARGEST_KEPT_BYTES:])
                elif has_room and path.stat().st_size <= LARGEST_KEPT_BYTES:
                    kept.write(path, name)

    def settled_by(self, name: str) -> Iterator[str]:
        """A line for each check that has waited for that run alone."""
        for check in (check for checks in GROUPS.values() for check in checks):
            names = {run.name for run in check.runs}
            if name in names and names <= self.outcomes.keys():
                verdict, detail = check.result(self.outcomes)
                yield f"{verdict:8} {check.title}: {detail}"
