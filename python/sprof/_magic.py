"""The %%sprof cell magic of IPython and Jupyter."""

from __future__ import annotations

import argparse
import ast
import atexit
import contextlib
import html
import linecache
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NoReturn

from IPython.core.error import UsageError
from IPython.display import display

from sprof._profile import recorded_block
from sprof._program import ProfileError, find_program

USAGE_STATUS = 2
# The frames that lead to every cell.
MACHINERY = (
    r"[(/](IPython|ipykernel|traitlets|tornado)/|ipykernel_launcher\.py|runpy(>|\.py)"
    r"|^Magic\.sprof$|[(/]asyncio/(base_)?events\.py"
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See %%sprof?")


def _parse(line: str) -> tuple[argparse.Namespace, list[str]]:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("-o", "--output", default="sprof.data")
    parser.add_argument("-F", "--frequency", type=float)
    parser.add_argument("--html", action="store_true")
    try:
        return parser.parse_known_args(shlex.split(line))
    except ValueError as error:
        parser.error(str(error))


def _report(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [find_program(), "report", *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env={"COLUMNS": "100", **os.environ},
    )


class Magic:
    """Reports read source from files, so cells are written out, and kept until Python exits."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.folder = Path(tempfile.mkdtemp(prefix="sprof-"))
        self.cell_count = 0
        self.earlier_cells: list[Path] = []
        atexit.register(self.remove_files, os.getpid())

    def sprof(self, line: str, cell: str) -> Any:
        """Profiles the cell, and shows the report below it.

        Usage: %%sprof [-o FILE] [-F HZ] [--html] [VIEW] [FILTER...]

        -o names the recording, -F sets the samples a second, and --html shows the interactive
        page. The rest goes to `sprof report`, as in: %%sprof --by-line --metric wall
        """
        options, view = _parse(line)
        if "--all-frames" not in view:
            view += ["--hide", MACHINERY]
        if options.html:
            view += ["--format", "html"]
        try:
            # A mistake should show before the cell has run for an hour.
            trial = _report(os.devnull, *view)
            if trial.returncode == USAGE_STATUS:
                raise ProfileError(trial.stderr.strip().replace("sprof: ", "", 1))
            self.write_earlier_cells()
            statements, last_expression = self.compile(cell)
        except ProfileError as error:
            raise UsageError(str(error)) from None

        with contextlib.ExitStack() as afterwards:
            try:
                recording = contextlib.ExitStack()
                block = recorded_block(options.output, options.frequency, quiet=True)
                recorder = recording.enter_context(block)
            except ProfileError as error:
                raise UsageError(str(error)) from None
            # Also for a cell that fails or is interrupted.
            afterwards.callback(lambda: self.show(recorder.path, view, options.html))
            with recording:
                exec(statements, self.shell.user_global_ns, self.shell.user_ns)
                return eval(last_expression, self.shell.user_global_ns, self.shell.user_ns)

    def compile(self, cell: str) -> tuple[Any, Any]:
        self.cell_count += 1
        path = str(self.folder / f"cell-{self.cell_count}.py")
        # With the magic's own line, so that lines have the numbers that the notebook shows.
        blank_lines = cell[: len(cell) - len(cell.lstrip())].count("\n")
        source = "# %%sprof\n" + "\n" * blank_lines + self.shell.transform_cell(cell)
        Path(path).write_text(source, encoding="utf-8")
        tree = self.shell.transform_ast(self.shell.compile.ast_parse(source, path))
        has_value = tree.body and isinstance(tree.body[-1], ast.Expr)
        value = ast.Expression(tree.body.pop().value) if has_value else "None"
        return self.shell.compile(tree, path, "exec"), self.shell.compile(value, path, "eval")

    def write_earlier_cells(self) -> None:
        """Jupyter's kernel names a file for each cell, but writes it only for its debugger."""
        for name in [name for name in linecache.cache if "/ipykernel_" in name]:
            path, source = Path(name), "".join(linecache.getlines(name))
            with contextlib.suppress(OSError):
                path.parent.mkdir(mode=0o700, exist_ok=True)
                if path.parent.lstat().st_uid == os.geteuid():
                    with path.open("x", encoding="utf-8") as file:
                        file.write(source)
                    self.earlier_cells.append(path)

    def show(self, recording: str, view: list[str], as_page: bool) -> None:
        report = _report(recording, *view)
        # A cell that is too short for a sample has no frames to hide.
        warnings = report.stderr.splitlines(keepends=True)
        sys.stderr.writelines(line for line in warnings if MACHINERY not in line)
        if not as_page:
            sys.stdout.write(report.stdout)
        elif report.returncode == 0:
            frame = (
                f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(report.stdout)}" '
                'style="width: 100%; height: 720px; border: 0"></iframe>'
            )
            fallback = f"This front end shows no HTML. Try: !sprof report {shlex.quote(recording)}"
            display({"text/html": frame, "text/plain": fallback}, raw=True)

    def remove_files(self, owner: int) -> None:
        if os.getpid() != owner:
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        for path in self.earlier_cells:
            with contextlib.suppress(OSError):
                path.unlink()
                path.parent.rmdir()


def register(shell: Any) -> None:
    shell.register_magic_function(Magic(shell).sprof, magic_kind="cell", magic_name="sprof")
