"""Every view and format of the checked-in recordings, against tests/fixtures/golden/.

After a change that is meant, run `scripts/test tests/e2e/test_golden.py --update-golden`, and read
the diff.
"""

import base64
import gzip
import hashlib
import re
import shutil
import subprocess

import pytest
from conftest import BUILD, TESTS

FIXTURES = TESTS / "fixtures"
# For each recording: its metrics, and a function in it.
RECORDINGS = {
    "format-1/cpu": (["cpu"], "add_up"),
    "format-1/waits": (["wall", "page-faults"], "contend"),
    "format-1/gpu": (["gpu"], "scale"),
    "golden/torch-cpu": (["cpu"], "Model.forward"),
    "golden/torch-cuda": (["wall", "gpu"], "Model.forward"),
}
GROUPINGS = ["symbol", "library", "thread", "process", "op", "module", "region", "rank", "kernel"]
# Native lines would depend on the libraries of the machine that reads the recording.
VIEWS = [*(f"--by-{each}" for each in GROUPINGS), "--by-line --python-only", "--tree", "--gpu-idle"]
EXPORTS = ["pprof", "speedscope", "chrome", "svg", "html"]


def commands(name, metrics, function):
    yield from (f"info {name}", f"info {name} --format json")
    for view in "", "--resources":
        yield from (f"report {name} {view}", f"report {name} {view} --format json")
    for metric in metrics:
        report = f"report {name} --metric {metric}"
        for view in [*VIEWS, f"--callers {function}", f"--source {function}"]:
            yield from (f"{report} {view} --format {form}" for form in ("text", "json", "csv"))
        for filters in "--all-frames --full-names", f"--focus {function}", "--thread main --to 1s":
            yield f"{report} --by-symbol {filters}"
        yield f"{report} --folded"
        yield from (f"{report} --python-only --format {form} -o -" for form in EXPORTS)
        yield f"{report} --format speedscope -o -"
        for form in "text", "json", "csv":
            yield f"diff torch-cpu.data {name} --metric {metric} --format {form}"
        yield f"diff {name} {name} --metric {metric} --folded"


def comparable(command, output):
    """Without what depends on zlib's version, or is the page's own code."""
    if "pprof" in command and output:
        return gzip.decompress(output).hex()
    if "html" in command:
        parts = re.findall(rb'type="application/gzip">(.*?)<', output)
        return "\n".join(repr(gzip.decompress(base64.b64decode(part))) for part in parts)
    return output.decode()


def abridged(text, most):
    if len(text) <= most:
        return text
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    return f"{text[:most]}\n[{len(text)} characters in all, with the hash {digest}]\n"


@pytest.mark.parametrize("recording", RECORDINGS)
def test_output_is_as_it_was(recording, tmp_path, pytestconfig):
    for each in RECORDINGS:
        shutil.copy(FIXTURES / f"{each}.data", tmp_path)
    stem = recording.partition("/")[2]
    transcript = ""
    for command in commands(f"{stem}.data", *RECORDINGS[recording]):
        words = [BUILD / "bin/sprof", *command.split()]
        run = subprocess.run(words, cwd=tmp_path, env={"TZ": "UTC"}, capture_output=True)
        is_for_programs = re.search("--format (?!text)|--folded", command)
        transcript += f"$ sprof {' '.join(command.split())}\n"
        transcript += abridged(comparable(command, run.stdout), 160 if is_for_programs else 4000)
        transcript += f"{abridged(run.stderr.decode(), 160)}[exit {run.returncode}]\n\n"

    golden = FIXTURES / "golden" / f"{stem}.txt"
    if pytestconfig.getoption("--update-golden", False):
        golden.write_text(transcript)
    assert transcript.splitlines() == golden.read_text().splitlines()
