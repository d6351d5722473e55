"""sprof.profile() and %%sprof, in processes that sprof did not start."""

import html
import importlib.util
import json
import re

import pytest
from conftest import lacks
from gpu_harness import standin_folder
from harness import SYSTEM_PYTHON
from install_harness import run, run_script, under_yama

PRELUDE = """
import os, signal, subprocess, sys, time
import sprof

def spin(seconds=0.5):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(10000))

def before(): spin(0.2)
def inside(): spin()
def after(): spin(0.2)
"""


def test_only_the_block_is_recorded(sprof, python):
    # pyenv's builds are in a home directory, which another user may not enter.
    user = sprof.unprivileged() if python == SYSTEM_PYTHON else sprof
    program = "before()\nwith sprof.profile('out.data'):\n    inside()\nafter()"
    result = run_script(user, PRELUDE + program, python)
    assert "wrote out.data" in result.stderr
    assert "GPU" not in result.stderr
    stacks = user.stacks("out.data")
    assert stacks.having(r"<module> \(.*script.py:\d+\);inside \(").seconds > 0.25
    assert not stacks.having(r";(before|after) \(")


def test_under_yama_only_the_recorder_may_trace_and_forks_are_followed(user):
    program = """
def can_dump():
    command = [sys.executable, "-m", "sprof", "dump"]
    return subprocess.run([*command, "-p", str(os.getpid())], capture_output=True).returncode == 0

assert not can_dump()
# The recorder may find a child before the child has let it in.
os.register_at_fork(after_in_child=lambda: time.sleep(0.6))
with sprof.profile(quiet=True):
    assert not can_dump()
    child = os.fork()
    if child == 0:
        spin(1.5)
        sys.exit()  # Leaves the block, which must not end the recording.
    os.waitpid(child, 0)
    inside()
print(open(f"yama/{os.getpid()}").read())
"""
    result = run_script(user, PRELUDE + program, env=under_yama(user))
    assert (result.stdout.strip(), result.stderr) == ("0", "")
    assert user.stacks().having(r";inside \(").seconds > 0.25
    assert user.stacks().having(r"<module> \([^;]*\);spin \(").seconds > 0.5


def test_an_interrupt_of_the_process_group_leaves_a_whole_recording(user):
    program = """
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it ignored.
try:
    with sprof.profile():
        inside()
        os.killpg(0, signal.SIGINT)
        time.sleep(60)
except KeyboardInterrupt:
    print("interrupted")
"""
    result = run_script(user, PRELUDE + program, start_new_session=True)
    assert result.stdout == "interrupted\n"
    assert "wrote sprof.data" in result.stderr
    assert user.stacks().having(r";inside \(")


def test_the_job_survives_its_recorder(user):
    program = """
with sprof.profile():
    os.kill(sprof._profile._Recorder.current.process.pid, signal.SIGKILL)
    inside()
print("done")
"""
    result = run_script(user, PRELUDE + program)
    assert result.stdout == "done\n"
    assert "the recorder was killed" in result.stderr


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("sprof.profile('/nowhere/out.data')", "/nowhere/out.data"),
        ("sprof.profile(frequency=0)", "-F 0 is out of range"),
        ("sprof.profile('a.data', quiet=True), sprof.profile('b.data')", "already inside"),
    ],
)
def test_a_failure_comes_before_the_block_and_leaves_it_usable(user, block, message):
    program = f"""
try:
    with {block}:
        print("ran")
except sprof.ProfileError as error:
    print(error)
with sprof.profile():
    pass
"""
    result = run_script(user, PRELUDE + program)
    assert message in result.stdout
    assert "ran\n" not in result.stdout
    assert "wrote sprof.data" in result.stderr


def test_a_refusal_says_what_is_missing(user):
    program = PRELUDE + "with sprof.profile(): pass"
    assert "SYS_PTRACE" in run_script(user.refusing("memory"), program, status=1).stderr


def test_it_says_that_the_gpu_is_not_covered(user):
    program = f"""
sys.path.append({str(standin_folder(user))!r})
from standin import Cuda
with sprof.profile(quiet=True):
    Cuda()
"""
    assert "the GPU is not profiled" in run_script(user, PRELUDE + program).stderr


def test_the_module_is_the_program(user):
    env = {"PYTHONPATH": str(user.install / "lib/sprof/python")}
    job = ("sh", "-c", "grep SigIgn /proc/self/status; exit 7")
    through = run(user, SYSTEM_PYTHON, "-m", "sprof", "record", "--", *job, env=env, status=7)
    assert through.stdout == run(user, *job, status=7).stdout


NOTEBOOK = """
import json
from jupyter_client.manager import start_new_kernel

manager, client = start_new_kernel(startup_timeout=200)
results = []
try:
    for cell in json.load(open("cells.json")):
        shown = {"stdout": "", "stderr": "", "data": {}}

        def collect(message):
            content = message["content"]
            if message["msg_type"] == "stream":
                shown[content["name"]] += content["text"]
            shown["data"].update(content.get("data", {}))

        reply = client.execute_interactive(cell, output_hook=collect, timeout=200)
        results.append(shown | {"error": reply["content"].get("ename")})
finally:
    manager.shutdown_kernel()
print(json.dumps(results))
"""

CELLS = {
    "load": "%load_ext sprof\n" + PRELUDE,
    "lines": """%%sprof --by-line -o cell.data

end = time.thread_time() + 0.5
while time.thread_time() < end: total = sum(range(10000))
inside()
%env SPROF_TEST=1
total + 1
""",
    "kept": "total",
    "overview": "%%sprof\ninside()",
    "page": "%%sprof --html\ninside()",
    "failing": "%%sprof --by-symbol --python-only\ninside()\n1 / 0",
    "mistyped": "%%sprof --by-lines\nprint('ran')",
    "unwritable": "%%sprof -o /nowhere/cell.data\nprint('ran')",
}


def test_the_magic_in_a_real_kernel(user):
    if not importlib.util.find_spec("ipykernel"):
        lacks("IPython's kernel: apt-get install python3-ipykernel")
    (user.directory / "cells.json").write_text(json.dumps(list(CELLS.values())))
    temporary = user.directory / "tmp"
    temporary.mkdir()
    temporary.chmod(0o777)
    output = run_script(user, NOTEBOOK, env=under_yama(user) | {"TMPDIR": str(temporary)}).stdout
    cells = dict(zip(CELLS, json.loads(output.splitlines()[-1]), strict=True))

    lines = cells["lines"]
    assert re.search(r"cell-1\.py:4\b.*while time\.thread_", lines["stdout"]), lines
    assert "  sum(range(10000))" in lines["stdout"]  # From the earlier cell.
    assert "InteractiveShell" not in lines["stdout"]
    assert lines["data"]["text/plain"] == "49995001"
    assert cells["kept"]["data"]["text/plain"] == "49995000"
    assert user.stacks("cell.data").having(r"cell-1\.py:5\);inside \(")
    assert "sum(range(10000))" in cells["overview"]["stdout"]
    page = html.unescape(cells["page"]["data"].get("text/html", ""))
    assert "<!doctype html>" in page.lower(), cells["page"]

    assert cells["failing"]["error"] == "ZeroDivisionError"
    assert "spin" in cells["failing"]["stdout"]
    for name, message in [("mistyped", "Did you mean --by-line?"), ("unwritable", "/nowhere")]:
        assert (cells[name]["error"], cells[name]["stdout"]) == ("UsageError", "")
        assert message in cells[name]["stderr"]
    assert not list(temporary.rglob("*.py"))
