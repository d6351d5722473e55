"""Reads what a recording says of memory."""

from conftest import TESTS
from gpu_harness import marked_lines
from harness import Stacks

MIB = 1 << 20
FINDINGS = {"memory-leak", "out-of-memory", "fragmentation", "worker-memory"}


def places_in(program):
    """For each marked line, how a label or a finding's `where` ends."""
    lines = marked_lines((TESTS / "programs" / program).read_text())
    return {name: f"{program}:{number})" for name, number in lines.items()}


def held(sprof, *arguments, metric="memory"):
    """Folded stacks, weighted in MiB."""
    lines = sprof.run("report", "--folded", "--metric", metric, *arguments).stdout.splitlines()
    return Stacks((line.rpartition(" ")[0], int(line.rpartition(" ")[2]) / MIB) for line in lines)


def mib_at(stacks, *parts):
    return sum(mib for stack, mib in stacks if all(part in stack for part in parts))


def memory_findings(sprof, *arguments):
    found = sprof.table(*arguments)["findings"]
    return {finding["id"]: finding for finding in found if finding["id"] in FINDINGS}
