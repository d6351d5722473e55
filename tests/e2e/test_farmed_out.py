"""What the overview says of work that other processes do for the job."""

import pytest
from conftest import TESTS
from gpu_harness import marked_lines
from harness import share_tolerance

LINES = marked_lines((TESTS / "programs/farmed_out.py").read_text())
RATE = 499


def record(user, python, job):
    return user.record(python, user.program("farmed_out.py"), job, options=("-F", RATE))


def test_a_joblib_task_has_its_line_in_the_overview(user, torch_python):
    record(user, torch_python, "with_joblib")
    rows = [row for row in user.table()["other-lines"] if row["function"] == "burn"]

    assert sum(row["self_s"] for row in rows) == pytest.approx(
        1.2, rel=share_tolerance(0.5, 1.2 * RATE)
    )
    assert f"farmed_out.py:{LINES['burn']})" in rows[0]["name"]
    assert "sum(range(3000))" in user.run("report").stdout


def test_a_spawned_workers_start_is_not_blamed_on_the_dataset(user, torch_python):
    loop_s = float(record(user, torch_python, "spawning_each_epoch").stdout)
    findings = user.table()["findings"]

    assert findings[0]["id"] == "worker-startup"
    assert f"farmed_out.py:{LINES['loop']})" in findings[0]["where"]
    # All but the 0.2 s in __getitem__, which a busy machine stretches as it does the rest.
    assert 0.8 * loop_s < findings[0]["seconds"] < loop_s
    assert "dataloader-bound" not in [finding["id"] for finding in findings]
