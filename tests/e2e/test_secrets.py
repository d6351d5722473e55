"""Nothing that sprof writes holds a credential of the job's."""

import base64
import ctypes
import gzip
import re
import struct

import pytest
from attach_harness import running
from export_harness import maker_in
from harness import SYSTEM_PYTHON

SHARED = ["html", "svg", "pprof", "speedscope", "chrome"]
VIEWS = ["symbol", "line", "library", "thread", "process", "op", "module", "region", "rank"]


@pytest.fixture(scope="module")
def leaky(install):
    """An sprof that has recorded a job with a token in every place."""
    maker = maker_in(install, "leaky")
    run = maker.record(
        *(SYSTEM_PYTHON, "-B", maker.program("leaky.py"), "--max-tokens", 512, "private-word"),
        *("--token", "PLANTED-option", "wandb.api_key=PLANTED-hydra", "PLANTED-environment"),
        "https://me:PLANTED-user@host/x?X-Amz-Signature=PLANTED-query",
        options=("-F", 499),
        env={
            "PYTHONPATH": str(install / "lib/sprof/python"),
            "SERVICE_TOKEN": "PLANTED-environment",
            "OTHER": "PLANTED-other",
        },
    )
    assert "PLANTED" not in run.stderr
    return maker


def unpacked(sprof, *arguments):
    """All the text of a report, also what is compressed in it."""
    run = sprof.run(*arguments, "-o", "out")
    data = (sprof.directory / "out").read_bytes()
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    for part in re.findall(rb'type="application/gzip">([^<]*)', data):
        data += gzip.decompress(base64.b64decode(part))
    return data.decode(errors="replace") + run.stderr


def stored(path):
    """A recording's chunks, read without sprof, which masks as it reads."""
    data, at, records = path.read_bytes(), 16, b""
    zstd = ctypes.CDLL("libzstd.so.1")
    while at < len(data):
        size, raw_size = struct.unpack_from("<II", data, at + 8)
        raw = ctypes.create_string_buffer(raw_size)
        packed = data[at + 24 : at + 24 + size]
        sizes = ctypes.c_size_t(raw_size), ctypes.c_size_t(size)
        assert zstd.ZSTD_decompress(raw, sizes[0], packed, sizes[1]) == raw_size
        records += raw.raw
        at += 24 + size
    return records.decode(errors="replace")


def test_the_recording_holds_no_token(leaky):
    text = stored(leaky.directory / "sprof.data")

    assert "PLANTED" not in text
    for kept in "wandb.api_key=***", "upload ***", "get https://me:***@host", "API_KEY=***;":
        assert kept in text


@pytest.mark.parametrize("kind", ["text", "json", "csv"])
def test_no_table_holds_a_token(leaky, kind):
    views = [[], ["--tree"], ["--resources"], ["--callers", "spin"], ["--source", "leaky"]]
    views += [[f"--by-{view}"] for view in VIEWS]
    text = "".join(unpacked(leaky, "report", *view, "-n", 0, "--format", kind) for view in views)
    text += unpacked(leaky, "diff", "sprof.data", "sprof.data", "--by-process", "--format", kind)

    assert "PLANTED" not in text
    assert "--max-tokens 512 private-word --token '***'" in text
    assert "child --password '***' '***'" in text
    assert re.search(r"spin\(password=\W+\*\*\*", text)


def test_no_other_command_prints_a_token(leaky):
    commands = ["info"], ["info", "--format", "json"], ["top", "--once"], ["report", "--folded"]
    for command in commands:
        assert "PLANTED" not in leaky.run(*command).stdout
    assert "HF_TOKEN=***" in leaky.record("HF_TOKEN=PLANTED", "true", status=127).stderr


def test_a_report_masks_the_tokens_in_its_own_environment(leaky):
    listing = leaky.run("report", "--source", "leaky", env={"HF_TOKEN": "time.thread_time"}).stdout

    assert "while ***() < end" in listing


@pytest.mark.parametrize("command", [*SHARED, "diff"])
def test_a_format_for_sharing_has_arguments_only_on_request(leaky, command):
    arguments = ("report", "--format", command)
    if command == "diff":
        arguments = ("diff", "sprof.data", "sprof.data", "--format", "html")
    plain = unpacked(leaky, *arguments)
    full = unpacked(leaky, *arguments, "--with-arguments")

    assert f"python3 {leaky.program('leaky.py')}" in plain
    assert "private-word" not in plain
    assert "private-word" in full
    assert "PLANTED" not in plain + full


def test_attaching_shows_no_token(tracer):
    script = "print(flush=True); input()"
    command = (SYSTEM_PYTHON, "-c", script, "--token=PLANTED-option", "PLANTED-environment")
    with running(tracer, "env", "HF_TOKEN=PLANTED-environment", *command) as job:
        job.stdout.readline()
        text = tracer.run("dump", "-p", job.pid).stdout
        text += tracer.run("dump", "-p", job.pid, "--format", "json").stdout
        text += tracer.run("record", "-p", job.pid, "--duration", "0.1s").stderr
    text += stored(tracer.directory / "sprof.data")

    assert "--token=***" in text
    assert "PLANTED" not in text
