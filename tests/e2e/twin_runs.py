"""Runs a job with and without sprof, and holds the two to the same behaviour."""

import functools
import subprocess

import pytest
from conftest import lacks
from harness import children_cpu_seconds

HIGHEST_RATE = ("-F", 10000)
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}


@functools.cache
def run_plainly(command, user):
    as_user = {} if user is None else {"user": user, "group": user, "extra_groups": []}
    return subprocess.run(
        command, cwd="/", env=ENVIRONMENT, capture_output=True, text=True, timeout=300, **as_user
    )


def record_unharmed(sprof, source, *command, status=0, scrub=str):
    """Returns the stacks. `scrub` takes out of the output what differs from run to run."""
    command = tuple(map(str, command))
    plain = run_plainly((*sprof.prefix, *command), sprof.user)
    assert plain.returncode == status, plain.stderr
    before = children_cpu_seconds()
    run = sprof.record(*command, options=("-q", *source, *HIGHEST_RATE), status=status)
    used = children_cpu_seconds() - before

    assert (scrub(run.stdout), scrub(run.stderr)) == (scrub(plain.stdout), scrub(plain.stderr))
    info = sprof.info()
    stacks = sprof.stacks()
    assert info["complete"]
    assert info["actual_cpu_s"] == pytest.approx(used - info["recorder_cpu_s"], rel=0.15, abs=0.1)
    assert stacks.seconds == pytest.approx(info["actual_cpu_s"], rel=0.01, abs=0.02)
    return stacks


def work_seconds(stacks):
    """Of the function that the stress programs spend their time in."""
    return stacks.lacking("native frames only").having(r"\bwork\b").seconds


def latecomer_share(stacks):
    """How much was sampled of the 0.3 s of the thread that `crowds` starts after a crowd."""
    return stacks.lacking("native frames only").having(r"\blatecomer\b").seconds / 0.3


def namespaces(sprof, *options):
    """The prefix that gives a command new namespaces without privilege."""
    prefix = ("unshare", "--user", "--map-root-user", *options)
    if run_plainly((*prefix, "true"), sprof.user).returncode != 0:
        lacks("user namespaces")
    return prefix
