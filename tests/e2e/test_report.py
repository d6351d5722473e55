"""Reports of a real recording, as a user and other programs read them."""

import csv
import fcntl
import io
import os
import pty
import re
import struct
import subprocess
import termios
from pathlib import Path

import pytest
from harness import SYSTEM_PYTHON, Sprof

VIEWS = ["--by-symbol", "--by-line", "--by-library", "--by-thread", "--by-process", "--tree"]


@pytest.fixture(scope="module")
def recording(install):
    maker = Sprof(install, install)
    command = [SYSTEM_PYTHON, maker.workload("phases"), "--rounds", 4000]
    maker.record(*command, options=("-F", 249, "-o", "phases.data"))
    return install / "phases.data"


def on_terminal(sprof, arguments, columns, env=None):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    text = b""
    with sprof.start(*arguments, stdout=terminal, env=env), open(screen, "rb", 0) as reader:
        os.close(terminal)
        with pytest.raises(OSError, match="Input/output"):
            while True:
                text += reader.read(4096)
    return text.decode()


@pytest.mark.parametrize("view", VIEWS)
def test_json_and_csv_hold_every_row_and_add_up(sprof, recording, view):
    table = sprof.table(recording, view)
    text = sprof.run("report", recording, view, "--format", "csv").stdout

    assert table["metric"] == "cpu"
    assert table["total_s"] == pytest.approx(sprof.stacks(recording).seconds, abs=1e-5)
    assert sum(row["self_s"] for row in table["rows"]) == pytest.approx(table["total_s"])
    assert [(row["name"], float(row["total_s"])) for row in csv.DictReader(io.StringIO(text))] == [
        (row["name"], row["total_s"]) for row in table["rows"]
    ]


@pytest.mark.parametrize("view", [*VIEWS, "--callers=pickle", "--metric=cpu"])
def test_text_fits_the_terminal_and_is_coloured_only_there(sprof, recording, view):
    coloured = on_terminal(sprof, ["report", recording, view], 60)
    plain = on_terminal(sprof, ["report", recording, view], 60, {"NO_COLOR": "1"})

    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == plain != coloured
    assert max(map(len, plain.splitlines())) <= 60
    assert "\x1b" not in sprof.run("report", recording, view).stdout


def test_callers_lead_to_the_users_line_and_show_its_text(sprof, recording):
    row = sprof.table(recording, "--callers", r"_pickle\.")["rows"][0]

    assert (row["function"], row["line"]) == ("serialize", 32)
    assert (
        "return pickle.dumps(TREE)" in sprof.run("report", recording, "--callers", "_pickle").stdout
    )


def test_flamegraph_pl_reads_the_folded_stacks(sprof, recording):
    script = next(Path("/usr").glob("*/**/perl5/**/Devel/NYTProf/flamegraph.pl"))
    folded = sprof.run("report", recording, "--folded").stdout
    command = ["perl", script, "--countname", "samples"]
    svg = subprocess.run(command, input=folded, text=True, capture_output=True, check=True)
    samples = round(sprof.table(recording)["total_s"] * 249)

    assert not svg.stderr
    assert f"all ({samples:,} samples" in svg.stdout
    assert folded.encode().splitlines() == sorted(folded.encode().splitlines())


def test_time_ranges_partition_and_files_merge(sprof, recording):
    def total(*arguments):
        return sprof.table(recording, *arguments)["total_s"]

    assert 0 < total("--to", "1s") < total()
    assert total("--to", "1s") + total("--from", "1000ms") == pytest.approx(total())
    sprof.record(SYSTEM_PYTHON, "-c", "sum(range(3_000_000))")
    assert total("sprof.data") == pytest.approx(total() + sprof.table()["total_s"])
    assert total("--focus", "squeeze") + total("--ignore", "squeeze") == pytest.approx(total())


def test_threads_are_chosen_by_role_id_and_process(sprof):
    sprof.record(SYSTEM_PYTHON, sprof.program("python_frames.py"), "kinds")
    main, worker = sprof.table("--by-thread")["rows"]

    assert (main["main"], worker["main"]) == (True, False)
    assert "in_thread" not in sprof.rows("--thread", "main")
    assert set(sprof.rows("--thread", worker["tid"])) & {"in_thread", "kinds"} == {"in_thread"}
    assert sprof.table("--pid", main["pid"])["total_s"] == sprof.table()["total_s"]
    assert "no thread matches" in sprof.run("report", "--pid", main["pid"] + 1).stderr


def test_the_format_follows_the_outputs_name(sprof, recording):
    sprof.run("report", recording, "--by-line", "-o", "lines.csv")

    assert (sprof.directory / "lines.csv").read_text().startswith("name,self_s,total_s")


@pytest.mark.parametrize(("damage", "warning"), [("cut", "incomplete"), ("hole", "damaged")])
def test_a_broken_recording_gives_the_rest_with_a_warning(sprof, recording, damage, warning):
    data = recording.read_bytes()
    at = data.rindex(b"SPck", 0, data.rindex(b"SPck")) + 40
    broken = data[:at] + (b"" if damage == "cut" else bytes(8) + data[at + 8 :])
    (sprof.directory / "sprof.data").write_bytes(broken)

    assert warning in sprof.run("report").stderr
    assert warning in sprof.run("info").stderr
    assert 0.3 < sprof.table()["total_s"] / sprof.table(recording)["total_s"] < 1


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["missing.data"], 1, "missing.data does not exist"),
        (["/etc/passwd"], 1, "not an sprof recording"),
        (["--by-line", "--tree"], 2, "choose one"),
        (["--focus", "(("], 1, "not a regular expression"),
        (["--from", "soon"], 1, "not a time"),
        (["--from", "2s", "--to", "1s"], 1, "must come after"),
        (["--format", "xml"], 2, "xml"),
        (["--metric", "cycles"], 1, "has only cpu"),
        (["-o", "/dev/full"], 1, "No space"),
    ],
)
def test_bad_input_names_its_cause(sprof, recording, arguments, status, message):
    assert message in sprof.run("report", recording, *arguments, status=status).stderr


def test_a_report_never_overwrites_its_recording(sprof, recording):
    assert "overwrite" in sprof.run("report", recording, "-o", recording, status=1).stderr
