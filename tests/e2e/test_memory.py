"""Memory in jobs without PyTorch: who holds it, leaks, and running out."""

import json
import re
import shutil
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from conftest import TESTS, lacks
from harness import SYSTEM_PYTHON, Sprof
from memory_harness import MIB, held, memory_findings, mib_at, places_in

AT = places_in("holders.py")
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")


def record(user, name, python=SYSTEM_PYTHON, **options):
    return user.record(python, user.program("holders.py"), name, **options)


@pytest.fixture(scope="module")
def stages(install):
    """An sprof with the recording, and a time in each stage."""
    directory = install / "stages"
    directory.mkdir()
    directory.chmod(0o777)
    user = Sprof(install, directory).unprivileged()
    return user, record(user, "stages").stdout.split()


def assert_small_blocks(stacks):
    # 60 MB in blocks that are sampled once in 256 KiB, and at first a fourth as often.
    assert mib_at(stacks, AT["small"]) == pytest.approx(58, abs=8)


def test_the_peak_has_a_block_that_lived_for_a_moment(stages):
    stacks = held(stages[0])

    assert mib_at(stacks, AT["spike"], "[heap]") == pytest.approx(200, abs=0.01)
    assert mib_at(stacks, AT["first"]) == pytest.approx(100, abs=0.01)
    assert_small_blocks(stacks)
    assert "sprof" not in "".join(stack.replace("sprof-test", "") for stack, _ in stacks)


def test_any_moment_can_be_chosen(stages):
    user, (early, late) = stages
    first, second, end = (held(user, "--at", at) for at in (early, late, "end"))

    assert mib_at(first, AT["first"]) == pytest.approx(100, abs=0.01)
    assert mib_at(first, AT["small"]) == 0
    for stacks in second, end:
        assert mib_at(stacks, AT["first"]) == mib_at(stacks, AT["spike"]) == 0
        assert_small_blocks(stacks)
    assert mib_at(held(user, "--to", early), AT["spike"]) == 0


def test_rows_add_up_to_resident_memory(stages):
    user, (_, late) = stages
    stacks = held(user, "--at", late)
    table = user.table("--by-line", "--metric", "memory", "--at", late)

    assert (table["unit"], table["total"]) == ("bytes", sum(row["self"] for row in table["rows"]))
    assert stacks.seconds * MIB == table["total"]
    assert 50 - 8 < mib_at(stacks, "[other resident memory]") < 50 + 20
    assert mib_at(stacks, "[libraries and mapped files]") > 1


def test_allocated_counts_what_was_freed_too(stages):
    stacks = held(stages[0], metric="allocated")

    assert mib_at(stacks, AT["spike"]) == pytest.approx(200, abs=0.01)
    assert_small_blocks(stacks)


@pytest.mark.parametrize(
    "view",
    [
        "--by-symbol",
        "--by-library",
        "--by-thread",
        "--by-process",
        "--by-op",
        "--by-module",
        "--by-region",
        "--tree",
    ],
)
def test_every_view_has_the_same_total(stages, view):
    table = stages[0].table(view, "--metric", "memory")

    assert sum(row["self"] for row in table["rows"]) == held(stages[0]).seconds * MIB
    assert "MiB" in stages[0].run("report", view, "--metric", "memory").stdout


def test_diff_compares_two_peaks(stages, user):
    record(user, "killed", status=-signal.SIGKILL)
    files = (stages[0].directory / "sprof.data", "sprof.data", "--metric", "memory", "--by-line")
    rows = json.loads(user.run("diff", *files, "--format", "json").stdout)["rows"]

    assert (AT["last"] in rows[0]["name"], rows[0]["significant"]) == (True, True)
    assert rows[0]["change"] == pytest.approx(400 * MIB, abs=100)
    assert "+400.0 MiB" in user.run("diff", *files).stdout
    user.run("diff", *files, "--threshold", "20%", status=1)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--at", "end"], "Add one of those"),
        (["--metric", "memory", "--at", "top"], "Write peak, end, or a time"),
        (["--metric", "memory", "--at", "2h"], "Choose an earlier time"),
        (["--metric", "gpu-memory"], "no tensor on a GPU"),
        ([TESTS / "fixtures/format-1/cpu.data", "--metric", "allocated"], "an older sprof made it"),
    ],
)
def test_what_a_recording_lacks_is_refused_with_the_reason(stages, arguments, words):
    assert words in replace(stages[0], user=None).run("report", *arguments, status=1).stderr


def test_a_leak_of_strings_is_named_and_not_the_scratch_beside_it(python_user, python):
    record(python_user, "strings", python)
    findings = memory_findings(python_user)

    if python.endswith("t/bin/python"):  # Its objects are in mimalloc, which nothing can hook.
        assert mib_at(held(python_user), "[other resident memory]") > 50
    else:
        assert findings["memory-leak"]["where"].endswith(AT["strings"])
        assert "Python objects" in findings["memory-leak"]["evidence"]


@pytest.mark.parametrize(
    "allocator",
    [
        None,
        *(
            pytest.param(name, marks=pytest.mark.full)
            for name in ("libjemalloc.so.2", "libtcmalloc_minimal.so.4")
        ),
    ],
)
def test_a_leak_is_found_under_any_allocator(user, allocator):
    if allocator and not (LIBRARIES / allocator).exists():
        lacks(allocator)
    run = record(user, "buffers", env={"LD_PRELOAD": allocator or ""})
    [leak] = memory_findings(user).values()

    assert leak["where"].endswith(AT["buffers"])
    assert re.search(r"At that rate it reaches the .* in another", leak["evidence"])
    assert mib_at(held(user, "--at", "end"), AT["buffers"]) == pytest.approx(80, abs=0.1)
    assert "memory-leak: grows by" in run.stderr


@pytest.mark.parametrize(
    "name", ["cache", "epochs", "growing_scratch", "growing_input", "flat_dataset"]
)
def test_what_levels_off_or_is_given_back_is_no_trouble(user, name):
    record(user, name)

    assert memory_findings(user) == {}


def test_one_list_that_keeps_growing_is_a_leak(user):
    record(user, "one_list")

    assert memory_findings(user)["memory-leak"]["where"].endswith(AT["list"])


def test_a_block_that_could_not_grow_is_still_held(user):
    record(user, "refused_to_grow", status=1)

    assert (
        f"100.0 MiB at refused_to_grow ({AT['buffer']}" in user.table()["findings"][0]["evidence"]
    )


def test_forked_children_count_only_their_own(user):
    record(user, "forks")
    stacks = held(user)

    assert mib_at(stacks, AT["child"]) == pytest.approx(60, abs=0.1)
    assert 260 < stacks.seconds < 300


def test_a_worker_that_copies_its_parents_list(user):
    record(user, "list_dataset")
    finding = memory_findings(user)["worker-memory"]

    assert finding["where"].endswith(AT["item"])
    assert 120 * MIB < finding["bytes"] < 220 * MIB


def test_a_refused_request_has_its_line_and_the_holders(user):
    run = record(user, "refused", status=1)
    finding = user.table()["findings"][0]

    assert (finding["id"], finding["bytes"] // MIB) == ("out-of-memory", 120)
    assert finding["where"].endswith(AT["refused"])
    assert f"150.0 MiB at refused ({AT['held']}" in finding["evidence"]
    assert "`ulimit -v`" in finding["evidence"]
    assert re.search(r"^sprof: (.*)", run.stderr, re.M)[1].startswith("out-of-memory: 120.0 MiB")


def test_a_kill_is_not_blamed_on_linux_without_evidence(user):
    run = record(user, "killed", status=-signal.SIGKILL)
    finding = user.table()["findings"][0]

    assert finding["where"].endswith(AT["last"])
    assert "Linux counted no kill" in finding["evidence"]
    assert run.stderr.startswith("sprof: out-of-memory: the job was killed, cause unknown")
    assert mib_at(held(user, "--at", "end"), AT["last"]) == pytest.approx(400, abs=0.01)


def test_a_job_may_kill_its_own_helper(user):
    record(user, "helper_killed")

    assert memory_findings(user) == {}


@pytest.mark.parametrize(
    ("name", "status", "victim"),
    [("killed_by_linux", -signal.SIGKILL, "the job"), ("worker_killed_by_linux", 0, r"pid \d+")],
)
def test_a_cgroups_count_of_kills_is_evidence(privileged, name, status, victim):
    files = {"events": "oom_kill 3", "max": 512 * MIB, "current": 100 * MIB}
    writes = " && ".join(f"echo {text} >/sys/fs/cgroup/memory.{f}" for f, text in files.items())
    script = f'mount -t tmpfs none /sys/fs/cgroup && {writes} && exec "$@"'
    record(
        replace(privileged, prefix=("unshare", "--mount", "sh", "-c", script, "sh")),
        name,
        status=status,
    )
    finding = privileged.table()["findings"][0]

    assert re.match(
        f"Linux's out-of-memory killer ended {victim} .* limit of 512.0 MiB", finding["evidence"]
    )
    assert finding["where"].endswith(AT["last"])


def test_what_was_allocated_before_the_delay_or_in_dropped_data_is_still_held(user):
    script = """
import time
early = bytearray(100 << 20)
exec("".join(f"def f{n}(): return sum(range(150000))\\nf{n}()\\n" for n in range(1500)))
"""
    user.record(
        SYSTEM_PYTHON, "-c", script, options=("--delay", "0.3s", "-F", 999, "--max-size", "16K")
    )

    assert "--max-size dropped" in " ".join(user.table()["warnings"])
    assert mib_at(held(user, "--at", "end"), "<string>:3)") == pytest.approx(100, abs=0.01)


def test_attaching_gives_resident_memory(tracer):
    script = "import time; kept = b'x' * (100 << 20); print(flush=True); time.sleep(60)"
    options = {"stdout": subprocess.PIPE, "user": tracer.user, "group": tracer.user}
    with subprocess.Popen([SYSTEM_PYTHON, "-c", script], **options) as job:
        job.stdout.readline()
        tracer.run("record", "-p", job.pid, "--duration", "0.5s")
        job.kill()
    run = tracer.run("report", "--by-line", "--metric", "memory")

    assert re.search(r"10\d\.\d MiB .* \[other resident memory\]", run.stdout)
    assert "has no stacks" in run.stderr
    assert "attaching sees only" in tracer.run("report", "--metric", "allocated", status=1).stderr


def test_a_block_counts_from_its_start(user):
    script = """
import sprof, time
before = bytearray(50 << 20)
for name in "ab":
    with sprof.profile(name, quiet=True):
        before = bytearray(30 << 20)
        time.sleep(0.2)
"""
    env = {"PYTHONPATH": str(user.install / "lib/sprof/python"), "PATH": str(user.install / "bin")}
    subprocess.run(
        [SYSTEM_PYTHON, "-c", script], cwd=user.directory, user=user.user, env=env, check=True
    )

    for name in "ab":
        assert mib_at(held(user, name), "[heap]") == pytest.approx(30, abs=2)


@pytest.mark.full
def test_pprof_has_its_usual_names(stages):
    go = shutil.which("go") or lacks("go tool pprof")
    user = stages[0]
    user.run("report", "-o", "all.pb.gz")
    for flag, metric in ("-inuse_space", "memory"), ("-alloc_space", "allocated"):
        command = [go, "tool", "pprof", flag, "-unit=B", "-top", user.directory / "all.pb.gz"]
        top = subprocess.check_output(command, env={"HOME": str(user.directory)}, text=True)

        assert int(re.search(r"of (\d+)B total", top)[1]) == held(user, metric=metric).seconds * MIB
