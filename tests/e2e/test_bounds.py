"""Memory on deep stacks of which no two are alike."""

import subprocess
from dataclasses import replace

import pytest
from harness import SYSTEM_PYTHON

pytestmark = pytest.mark.full

# A child's peak begins at its parent's size, so that parent must be small.
METER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
sys.exit(status)
"""
# It ends once the recording holds over two million frames.
DEEP_JOB = """
import os, random, time
functions = []
for i in range(200):
    exec(f"def f{i}(n):\\n return random.choice(functions)(n - 1) if n else sum(range(20_000))")
    functions.append(globals()[f"f{i}"])
while os.path.getsize("sprof.data") < 2_300_000 and time.process_time() < 15:
    functions[0](900)
"""


def metered(sprof):
    return replace(sprof, prefix=(SYSTEM_PYTHON, "-S", "-c", METER))


def test_the_recorder_with_its_closing_summary(user):
    (user.directory / "deep.py").write_text(DEEP_JOB)
    run = metered(user).record(SYSTEM_PYTHON, "deep.py", options=("-F", 999))

    assert "your slowest line" in run.stderr
    assert int(run.stdout) < 100


@pytest.mark.parametrize(
    "command",
    [
        "report 1",
        "report 1 --tree",
        "report 1 --tree --format json",
        "report 1 --format html",
        "diff 1 2 --tree",
        "diff 1 2 --folded",
    ],
)
def test_reports(user, command):
    for seed in "12":
        subprocess.run([user.program("deep_stacks"), user.directory / seed, seed], check=True)
        (user.directory / seed).chmod(0o644)

    # These have a fifth of the frames for which the budget is 300 MiB. The rest is for the program.
    assert int(metered(user).run(*command.split()).stdout) < 300 / 5 + 30
