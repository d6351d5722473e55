"""Counted events, through libpfm4."""

import json
import subprocess

import pytest
from harness import SYSTEM_PYTHON


def test_page_faults_are_counted_by_line(perf):
    run = perf.record(SYSTEM_PYTHON, perf.program("system_time.py"), options=("-e", "page-faults"))
    table = perf.table("--by-line")
    hottest = table["rows"][0]

    assert (table["metric"], table["unit"]) == ("page-faults", "page-faults")
    assert hottest["function"] == "fault"
    assert hottest["self"] == pytest.approx(json.loads(run.stdout)["faults"], rel=0.05)
    assert sum(row["self"] for row in table["rows"]) == table["total"]
    assert perf.table("--by-line", "--metric", "cpu")["total_s"] > 3.5


def test_an_event_of_the_kernel_needs_privilege(privileged):
    code = "import time\nfor _ in range(3000): time.sleep(1e-4)"
    privileged.record(SYSTEM_PYTHON, "-c", code, options=("-e", "context-switches"))

    assert privileged.rows("--by-symbol")["time.sleep"]["total"] > 1500


def test_hardware_encodings_with_a_forced_model(sprof):
    def encode(*names, env):
        command = [sprof.program("encode_event"), *names]
        return subprocess.check_output(command, env=env, text=True).splitlines()

    names = ["MEM_LOAD_RETIRED:L3_MISS", "skl::INST_RETIRED:ANY_P:k", "MEM_LOAD_RETIRED:NO_SUCH"]
    forced = encode(*names, env={"LIBPFM_FORCE_PMU": "skl"})

    assert forced[:2] == ["4 0x20d1 0 user", "4 0xc0 0 kernel"]
    assert "cannot use the event" in forced[2]
    assert encode("cycles", "cache-misses", env={}) == ["0 0 0 user", "0 0x3 0 user"]


def test_cycles_work_or_are_refused_before_the_job_starts(perf):
    if "no hardware counters" in perf.run("list").stdout:
        run = perf.record("echo", "started", options=("-e", "cycles"), status=125)
        assert "no hardware counter (PMU)" in run.stderr
        assert not run.stdout
    else:
        perf.record(perf.program("spin"), options=("-e", "cycles"))
        assert perf.table("--by-symbol")["rows"][0]["name"] == "inner"


def test_every_generic_event_listed_can_be_recorded(perf):
    lines = perf.run("list").stdout.splitlines()
    names = [line.split()[0] for line in lines if line.startswith("  ") and "::" not in line]

    assert {"cpu-clock", "page-faults"} <= set(names)
    for name in names:
        perf.record("true", options=("-e", name))


def test_list_says_when_perf_events_are_refused(sprof):
    out = sprof.refusing("perf").run("list").stdout

    assert "Perf events are refused" in out
    assert "page-faults" not in out
