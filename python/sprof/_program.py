"""Finds the sprof program that belongs with this package."""

from __future__ import annotations

import os


class ProfileError(RuntimeError):
    """sprof could not record or report. The message says why."""


def find_agent(program: str) -> str:
    return os.path.normpath(os.path.join(program, "../../lib/sprof/libsprof-agent.so"))


def find_program() -> str:
    # This file is in PREFIX/lib/pythonX.Y/site-packages/sprof or PREFIX/lib/sprof/python/sprof.
    beside = os.path.abspath(os.path.join(__file__, "../../../../../bin"))
    for folder in (beside, *os.get_exec_path()):
        program = os.path.realpath(os.path.join(folder, "sprof"))
        # glibc's sprof has no agent.
        if os.access(program, os.X_OK) and os.path.exists(find_agent(program)):
            return program
    raise ProfileError(
        f"the sprof program is neither in {beside} nor on PATH. Install the wheel of "
        "sprof-profiler into this environment, or put sprof's bin folder on PATH."
    )
