"""Each folder includes only what its CMakeLists.txt declares, and no folders form a cycle."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from conftest import TESTS

ROOT = TESTS.parent
TOPS = ["base", "cli", "gpu", "recording", "report", "sampler", "symbolizer"]
SOURCES = [path for top in TOPS for end in ("h", "cpp") for path in (ROOT / top).rglob(f"*.{end}")]
FOLDERS = sorted({path.parent.relative_to(ROOT) for path in SOURCES})
# What runs inside the job, and the reports, which run anywhere.
MAY_REACH = {
    "gpu": {"base", "sampler/protocol"},
    "sampler/agent": {"base", "sampler/protocol", "sampler/cpython"},
    "report": {"base", "recording", "symbolizer"},
    "sampler": {"base", "recording", "symbolizer"},
}


def included(folder):
    texts = (path.read_text() for path in SOURCES if path.parent == ROOT / folder)
    headers = (header for text in texts for header in re.findall(r'#include "(.*)"', text))
    return {Path(header).parent for header in headers} - {folder, Path("embedded")}


@pytest.mark.parametrize("folder", FOLDERS, ids=str)
def test_a_folder_declares_exactly_what_it_includes(folder):
    uses = re.search(r"USES((\s+[a-z_/]+)+)", (ROOT / folder / "CMakeLists.txt").read_text())

    assert included(folder) - {Path("base")} == set(map(Path, uses[1].split() if uses else []))


def test_no_folders_form_a_cycle_at_any_depth():
    """Where two paths part, each stands for all below it. "." is a folder's own files."""
    arrows = defaultdict(set)
    for user in FOLDERS:
        for used in included(user):
            first, second = (*user.parts, "."), (*used.parts, ".")
            depth = next(i for i, part in enumerate(first) if part != second[i]) + 1
            arrows[first[:depth]].add(second[:depth])

    assert len(list(TopologicalSorter(arrows).static_order())) > len(TOPS)  # Or CycleError.


@pytest.mark.parametrize("top", MAY_REACH)
def test_what_a_part_may_reach(top):
    used = {each for folder in FOLDERS if folder.is_relative_to(top) for each in included(folder)}
    allowed = {top, *MAY_REACH[top]}

    assert used
    assert [each for each in used if not any(map(each.is_relative_to, allowed))] == []
