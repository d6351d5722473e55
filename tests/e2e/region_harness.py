"""Reads regions and steps from a recording."""

import re
import subprocess


def work_in(sprof, region=None, metric="cpu"):
    """The in_X functions that have time in the region."""
    stacks = sprof.stacks("--metric", metric, *(("--region", region) if region else ()))
    return {name for stack, _ in stacks for name in re.findall(r";in_(\w+) \(", stack)}


def progress(sprof):
    """Each Progress record's time in seconds, region and count."""
    command = [sprof.program("print_progress"), sprof.directory / "sprof.data"]
    rows = (line.split("\t") for line in subprocess.check_output(command, text=True).splitlines())
    return [(int(ns) / 1e9, region, int(count)) for ns, region, count in rows]


def counts(sprof):
    totals = {}
    for _, region, count in progress(sprof):
        totals[region] = totals.get(region, 0) + count
    return totals
