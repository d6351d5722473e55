"""sprof replaces only what it wrote, and loses no recording."""

import gzip
import os
import signal
import stat
import subprocess
from dataclasses import replace

import pytest
from conftest import TESTS, lacks
from harness import SYSTEM_PYTHON

OLD = TESTS / "fixtures/format-1/cpu.data"
USERS_FILES = {
    "train.py": b"print('hello')\n",
    "notes.txt": b"python train.py\n\nwas slow\n",
    "counts.txt": b"apple 3\nbanana 5\n",
    "rows.txt": b"2024;a 3\n2025;b 5\n",
    "notes.folded": b"fold the laundry\n",
    "data.csv": b"name,self_s\na,1\n",
    "results.json": b'{"metric":"loss","rows":[]}\n',
    "index.html": b"<!DOCTYPE html>\n<html>\n<head>\n<title>Mine</title>\n<style></style>\n",
    "plot.svg": b'<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg"/>\n',
    "torch.trace.json": b'{"displayTimeUnit":"ms","traceEvents":[]}',
    "model.pb.gz": gzip.compress(b"\x0a\x04\x08\x01\x10\x02"),
    "perf.data": b"PERFILE2" + bytes(96),
}


def put(sprof, name, data=b"", mode=0o644):
    path = sprof.directory / name
    path.write_bytes(data)
    path.chmod(mode)
    if sprof.user is not None:
        os.chown(path, sprof.user, sprof.user)
    return path


def contents(sprof):
    return {path.name: path.read_bytes() for path in sprof.directory.iterdir()}


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def reader(user):
    """An unprivileged sprof with a recording in its directory."""
    put(user, "sprof.data", OLD.read_bytes())
    return user


def test_no_command_replaces_a_file_of_the_users(reader):
    for name, data in USERS_FILES.items():
        put(reader, name, data)
    (reader.directory / "soft").symlink_to("train.py")
    (reader.directory / "hard").hardlink_to(reader.directory / "train.py")
    before = contents(reader)
    for name in [*USERS_FILES, "soft", "hard"]:
        assert "no report of sprof's" in reader.run("report", "-o", name, status=1).stderr
        said = reader.record("touch", "ran", options=("-o", name), status=125).stderr
        assert "no recording of sprof's" in said or f"sprof report -o {name}" in said
    diff = reader.run("diff", "sprof.data", "sprof.data", "-o", "train.py", status=2)

    assert "no report of sprof's" in diff.stderr
    assert contents(reader) == before


def test_a_report_replaces_no_recording(reader):
    put(reader, "other", OLD.read_bytes())
    put(reader, "damaged", bytes(16) + OLD.read_bytes()[16:])
    before = contents(reader)
    for arguments in ("other", "-o", "sprof.data"), ("-o", "other"), ("-o", "damaged"):
        assert "overwrite a recording" in reader.run("report", *arguments, status=1).stderr

    assert contents(reader) == before


@pytest.mark.parametrize(
    "kind", ["text", "json", "csv", "folded", "html", "svg", "pprof", "speedscope", "chrome"]
)
def test_a_report_replaces_any_earlier_one(reader, kind):
    commands = [("report",)]
    if kind in ("text", "json", "csv", "folded", "html"):
        commands += [("diff", "sprof.data", "sprof.data")]
    if kind in ("text", "json", "csv", "folded"):
        views = ["--tree"], ["--resources"], ["--source", "."], ["--from", "1h"], ["--python-only"]
        views += ["--by-line", "--metric", "wall", "--per", 2], ["--by-thread", "--thread", "main"]
        commands += [("report", *view) for view in views]
    for command in [*commands, commands[0]]:
        reader.run(*command, "--format", kind, "-o", "out")

    assert sorted(contents(reader)) == ["out", "sprof.data"]


@pytest.mark.parametrize("is_killed", [True, False], ids=["killed", "refused"])
def test_a_report_that_is_cut_short_changes_nothing(reader, is_killed):
    reader.run("report", "-o", "page.html")
    before = contents(reader)
    limited = replace(reader, prefix=("prlimit", "--fsize=1000", "--core=0"))
    for name in "page.html", "new.html":
        # Python ignores SIGXFSZ, and can leave it so for its children.
        status = -signal.SIGXFSZ if is_killed else 1
        run = limited.run("report", "-o", name, restore_signals=is_killed, status=status)
        assert is_killed or "File too large" in run.stderr

    assert contents(reader) == before


def test_a_replaced_report_keeps_its_link_and_its_mode(reader):
    (reader.directory / "link").symlink_to("out")
    out = reader.directory / "out"
    reader.run("report", "-o", "link", umask=0o022)
    assert mode_of(out) == 0o644
    out.chmod(0o640)
    reader.run("report", "--format", "csv", "-o", "link")
    assert (out.read_text()[:5], mode_of(out)) == ("name,", 0o640)
    out.chmod(0o440)

    assert "Permission denied" in reader.run("report", "-o", "link", status=1).stderr


def test_an_empty_file_is_filled_for_whoever_holds_it_open(reader):
    old = put(reader, "made.old", OLD.read_bytes())
    with put(reader, "made").open("rb") as made, put(reader, "out").open() as out:
        reader.record("true", options=("-o", "made"))
        reader.run("report", "-o", "out")
        assert made.read().startswith(b"\x89SPROF")
        assert out.read() == reader.run("report").stdout

    assert mode_of(reader.directory / "made") == 0o600
    assert old.read_bytes() == OLD.read_bytes()


def test_a_writable_file_in_a_read_only_directory(reader):
    out, made = put(reader, "out"), put(reader, "made")
    reader.directory.chmod(0o555)
    for kind in "text", "json", "csv":
        reader.run("report", "--format", kind, "-o", "out")
        assert out.read_text() == reader.run("report", "--format", kind).stdout
    reader.record("no-such-command", options=("-o", "made"), status=127)
    assert made.read_bytes() == b""
    reader.record("true", options=("-o", "made"))
    again = reader.record("false", options=("-o", "made"), status=125)
    reader.directory.chmod(0o777)

    assert "cannot keep the recording" in again.stderr
    assert reader.info("made")["command"] == ["true"]


def test_a_full_disk_leaves_the_earlier_report(sprof):
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        lacks("root, to mount a small disk")
    # The second name is mounted on its own, as in a container, so it cannot be replaced.
    script = """mkdir disk; mount -t tmpfs -o size=16k none disk; touch mounted
        "$@" -n 1 -o disk/out; cp disk/out before; mount --bind disk/out mounted
        for name in disk/out mounted; do "$@" --format html -o $name || cmp before disk/out; done
        "$@" -n 2 -o mounted; cmp -s before disk/out || ls -A disk"""
    contained = replace(sprof, prefix=("unshare", "--mount", "sh", "-ec", script, "sh"))
    run = contained.run("report", OLD, "--by-symbol")

    assert (run.stdout, run.stderr.count("No space left")) == ("out\n", 2)


def test_streams_are_written_to_and_never_replaced(reader):
    text = reader.run("report").stdout
    log = put(reader, "log", b"earlier\n")
    with log.open("a") as appended:
        reader.run("report", "-o", "/dev/stdout", stdout=appended)
    assert log.read_text() == "earlier\n" + text
    reader.run("report", "-o", "/dev/null")
    reader.record("true", options=("-o", "/dev/null"))

    fifo = reader.directory / "fifo"
    os.mkfifo(fifo)
    fifo.chmod(0o666)
    with reader.start("report", "-o", "fifo"):
        assert fifo.read_text() == text
    with reader.start("record", "-o", "fifo", "true"):
        put(reader, "piped", fifo.read_bytes())
    assert reader.info("piped")["complete"]


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["report", "-o", "x.png"], "write .svg or .html"),
        (["report", "-o", "x.PDF", "--format", "svg"], "write .svg or .html"),
        (["report", "-o", "x.xlsx"], "write .csv"),
        (["report", "-o", "x.json.gz"], "compressor"),
        (["report", "-o", "x.data"], "without -o"),
        (["diff", "sprof.data", "sprof.data", "-o", "x.png"], "write .svg or .html"),
        (["record", "-o", "x.svg", "true"], "sprof report -o x.svg"),
        (["record", "-o", "x.speedscope.json", "true"], "sprof report -o x.speedscope.json"),
    ],
)
def test_a_name_that_promises_another_kind_of_file_is_refused(reader, arguments, remedy):
    status = {"report": 1, "diff": 2, "record": 125}[arguments[0]]

    assert remedy in reader.run(*arguments, status=status).stderr
    assert list(contents(reader)) == ["sprof.data"]


def test_only_a_recording_is_pushed_out_of_the_old_name(reader):
    put(reader, "sprof.data.old", b"mine")
    before = contents(reader)

    assert "sprof.data.old, which exists" in reader.record("touch", "ran", status=125).stderr
    assert contents(reader) == before


def test_a_file_that_cannot_be_read_is_left_alone(reader):
    (reader.directory / "sprof.data").chmod(0)

    assert "cannot read sprof.data" in reader.record("true", status=125).stderr
    assert "chmod" in reader.run("report", status=1).stderr


def test_a_ranks_name_is_guarded_too(user):
    put(user, "sprof.rank1.data", b"mine")
    run = user.record("true", env={"RANK": "1", "WORLD_SIZE": "2"}, status=125)

    assert "sprof.rank1.data would replace" in run.stderr


def test_a_recording_is_private(user):
    user.record("true", umask=0)

    assert mode_of(user.directory / "sprof.data") == 0o600


# Its names fill any --max-size several times over.
WORDY_JOB = """
import os, time
def spin():
    end = time.thread_time() + 0.005
    while time.thread_time() < end:
        pass
for _ in range(100):
    name = "f" + os.urandom(500).hex()
    exec(f"def {name}(): spin()\\n{name}()")
"""


@pytest.mark.parametrize("limit", [(), ("--max-size", "16K")], ids=["whole", "limited"])
@pytest.mark.parametrize(
    ("mishap", "kept_as"),
    [
        ("rm out/run.data", "out/run.data"),
        ("rm -r out", "run.data"),
        ("rm out/run.data; echo mine >out/run.data", "out/run.saved.data"),
        ("echo mine >out/run.data", "out/run.saved.data"),
    ],
    ids=["deleted", "folder deleted", "replaced", "overwritten"],
)
def test_a_recording_outlives_its_name(user, limit, mishap, kept_as):
    (user.directory / "out").mkdir()
    (user.directory / "out").chmod(0o777)
    job = ("sh", "-c", f'{mishap}; exec "$@"', "sh")
    job += (SYSTEM_PYTHON, "-Sc", WORDY_JOB) if limit else ("true",)
    run = user.record(*job, options=("-o", "out/run.data", "-F", 499, *limit))

    assert f"wrote {kept_as} " in run.stderr
    assert user.info(kept_as)["complete"]
    assert mode_of(user.directory / kept_as) == 0o600
    assert "mine" not in mishap or (user.directory / "out/run.data").read_text() == "mine\n"


def test_a_recording_that_was_moved_is_named_where_it_is(user):
    run = user.record("mv", "sprof.data", "kept.data")

    assert f"wrote {user.directory.resolve() / 'kept.data'} " in run.stderr
    assert list(contents(user)) == ["kept.data"]
    assert user.info("kept.data")["complete"]
