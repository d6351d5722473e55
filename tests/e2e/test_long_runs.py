"""--delay, --duration and --max-size."""

import re

import pytest
from harness import SYSTEM_PYTHON, wait_until

pytestmark = pytest.mark.full

STAGES = """
import sys, time
def spin_until(seconds):
    while time.monotonic() - start < seconds: sum(range(3000))
def early(): spin_until(0.7)
def middle(): spin_until(2.5)
def late(): spin_until(3)
start = time.monotonic()
early(); middle(); late()
sys.exit(int(input()))
"""


def test_only_the_window_is_recorded_and_the_job_runs_on(sprof):
    options = ["--delay", "1s", "--duration", "1s"]
    with sprof.start("record", *options, "--", SYSTEM_PYTHON, "-c", STAGES) as process:
        assert any("wrote sprof.data" in line for line in process.stderr)
        assert sprof.info()["complete"]
        process.communicate("5\n")

    assert process.returncode == 5
    assert set(sprof.rows("--by-symbol")) & {"early", "middle", "late"} == {"middle"}
    assert sprof.table("--metric", "wall")["total_s"] == pytest.approx(1, abs=0.1)
    assert sprof.table()["total_s"] == pytest.approx(sprof.info()["actual_cpu_s"], abs=0.08)


def test_a_job_that_ends_before_the_delay(sprof):
    assert "before --delay" in sprof.record("true", options=("--delay", "1h")).stderr


def test_a_size_limit_keeps_the_newest_data(sprof):
    code = """
import select
number = 0
def newest():
    for _ in range(3000): sum(range(3000))
while not select.select([0], [], [], 0)[0]:
    number += 1
    exec(compile("sum(range(100000))", f"<made {number} {hash(str(number))}>", "exec"))
newest()
"""
    sizes = []

    def has_dropped_data():
        sizes.append((sprof.directory / "sprof.data").stat().st_size)
        return "--max-size dropped" in "".join(sprof.info()["warnings"])

    def oldest_made():
        found = (re.search(r"<made (\d+) ", stack) for stack, _ in sprof.stacks())
        return min((int(match[1]) for match in found if match), default=0)

    with sprof.start(
        "record", "-F", 999, "--max-size", "16K", "--", SYSTEM_PYTHON, "-c", code
    ) as process:
        wait_until((sprof.directory / "sprof.data").exists)
        wait_until(has_dropped_data)
        # The first drop may take no more than Python's start.
        wait_until(lambda: has_dropped_data() and oldest_made() > 1)
        process.communicate("\n")

    assert has_dropped_data()
    assert max(sizes) <= 16384
    assert sprof.stacks().having(";newest ")
    assert not sprof.stacks().having(r"<made 1 |\[damaged\]")
    assert [path.name for path in sprof.directory.iterdir()] == ["sprof.data"]
