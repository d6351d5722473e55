"""What the tests of doctor, notebooks and packages share."""

import os
import subprocess
import textwrap
from pathlib import Path

from conftest import lacks
from harness import SYSTEM_PYTHON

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


def run(sprof, *command, env=None, status=0, **options):
    """Runs any command as sprof's user, in its directory."""
    if sprof.user is not None:
        options |= {"user": sprof.user, "group": sprof.user, "extra_groups": []}
    base = {"PATH": "/usr/bin:/bin", "HOME": str(sprof.directory), "LANG": "C.UTF-8"}
    result = subprocess.run(
        [*sprof.prefix, *map(str, command)],
        cwd=sprof.directory,
        env=base | (env or {}),
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def run_script(sprof, program, python=SYSTEM_PYTHON, env=None, **options):
    """Runs a Python program that can import sprof, without `sprof record`."""
    (sprof.directory / "script.py").write_text(textwrap.dedent(program))
    package = {"PYTHONPATH": str(sprof.install / "lib/sprof/python")}
    return run(sprof, python, "script.py", env=package | (env or {}), **options)


def compile_library(sprof, source, *options):
    library = sprof.directory / f"lib{Path(source).stem}.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, *options], check=True)
    return str(library)


def under_yama(sprof):
    """The environment in which tracing is limited as it is by default on Ubuntu."""
    folder = sprof.directory / "yama"
    folder.mkdir()
    folder.chmod(0o777)
    return {"LD_PRELOAD": sprof.program("libyama.so"), "YAMA_FOLDER": str(folder)}


def seeing(sprof, files):
    """An sprof for which each of the folders holds only these files: {FOLDER: {PATH: TEXT}}."""
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        lacks("root with mount namespaces")
    script = ""
    for folder, contents in files.items():
        copy = sprof.directory / folder.strip("/").replace("/", "-")
        for name, text in contents.items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_text(text)
        script += f"mount --bind {copy} {folder}; "
    drop = "setpriv --reuid 65534 --regid 65534 --clear-groups"
    prefix = ("unshare", "--mount", "sh", "-ec", f'{script}exec {drop} "$@"', "sh", *sprof.prefix)
    return type(sprof)(sprof.install, sprof.directory, prefix)
