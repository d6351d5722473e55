"""`sprof doctor` agrees with what sprof can really do, and names the remedy."""

import json
import platform
import shutil
from dataclasses import replace

import pytest
from gpu_harness import cupti_version, real_cupti, standin_folder
from harness import SYSTEM_PYTHON
from install_harness import compile_library, seeing, under_yama


def doctor(sprof, *arguments, **options):
    document = json.loads(sprof.run("doctor", "--format", "json", *arguments, **options).stdout)
    for check in document["checks"]:
        is_lacking = check["status"] in ("missing", "broken")
        assert bool(check["lost"]) == bool(check["remedy"]) == is_lacking, check
    return {check["name"]: check for check in document["checks"]}


def test_it_agrees_with_record_and_leaves_nothing_behind(sprof):
    user = sprof.unprivileged()
    checks = doctor(user, env={"TMPDIR": str(sprof.directory)})
    assert list(sprof.directory.iterdir()) == []
    for name in ("recording", "Python", "waits"):
        assert checks[name]["status"] == "ok", checks[name]
    assert f"CPython {platform.python_version()}" in checks["Python"]["found"]
    for name, options in [("perf events", "--source=perf"), ("hardware counters", "-ecycles")]:
        user.record("true", options=[options], status=0 if checks[name]["status"] == "ok" else 125)


def test_root_has_kernel_frames_and_can_attach(privileged):
    checks = doctor(privileged)
    for name in ("perf events", "kernel frames", "attach", "notebooks"):
        assert checks[name]["status"] == "ok", checks[name]


def test_a_python_that_is_absent_or_unreadable(sprof):
    assert doctor(sprof, env={"PATH": "/nowhere"})["Python"]["status"] == "untried"
    assert "did not run" in doctor(sprof, "--python", "/nowhere/python")["Python"]["found"]
    other = sprof.directory / "python"
    other.write_text("#!/bin/sh\necho sprof-doctor OtherPython 1.0\n")
    other.chmod(0o755)
    check = doctor(sprof, env={"PATH": str(sprof.directory)})["Python"]
    assert "no frames were read from OtherPython 1.0" in check["found"]
    assert "CPython from 3.8" in check["remedy"]


@pytest.mark.parametrize(
    ("files", "env", "remedy"),
    [
        ({"/run": {".containerenv": ""}}, {}, "docker run --cap-add PERFMON"),
        ({}, {"KUBERNETES_SERVICE_HOST": "cluster"}, "capabilities: {add: [PERFMON]}"),
    ],
)
def test_a_container_that_forbids_perf_events(sprof, files, env, remedy):
    settings = {"/proc/sys/kernel": {"perf_event_paranoid": "2\n"}}
    checks = doctor(seeing(sprof.refusing("perf"), settings | files), env=env)
    assert "seccomp" in checks["perf events"]["found"]
    assert remedy in checks["perf events"]["remedy"]
    assert checks["kernel frames"]["status"] == "untried"
    assert "CPU timers" in checks["recording"]["found"]


def test_a_distribution_that_forbids_perf_events(sprof):
    user = seeing(sprof.refusing("perf"), {"/proc/sys/kernel": {"perf_event_paranoid": "4\n"}})
    text = user.run("doctor", "--for", "host").stdout
    assert "missing  perf events: kernel.perf_event_paranoid is 4\n" in text
    assert "Remedy: sudo sysctl kernel.perf_event_paranoid=2\n" in text
    assert "sprof can record here" in text


def test_yama_stops_attaching_but_not_notebooks(sprof):
    env = under_yama(sprof)
    user = seeing(sprof, {"/proc/sys/kernel": {"yama/ptrace_scope": "1\n"}})
    checks = doctor(user, "--for", "host", env=env)
    assert checks["attach"]["remedy"] == "sudo sysctl kernel.yama.ptrace_scope=0"
    assert checks["notebooks"]["status"] == checks["waits"]["status"] == "ok"


def test_a_filter_that_forbids_reading_memory(sprof):
    checks = doctor(sprof.refusing("memory").unprivileged(), "--for", "docker")
    for name in ("waits", "attach", "notebooks"):
        assert "--cap-add SYS_PTRACE" in checks[name]["remedy"]


def test_an_install_without_its_libraries(sprof):
    shutil.copytree(sprof.install / "bin", sprof.directory / "bin")
    alone = replace(sprof, install=sprof.directory)
    checks = doctor(alone, status=1)
    assert checks["recording"]["status"] == "broken"
    assert "libsprof-agent.so" in checks["recording"]["found"]
    assert checks["GPU support"]["status"] == "missing"
    assert "no GPU support" in alone.run("--version").stdout


def test_bad_temporary_folder(sprof):
    assert "Set TMPDIR" in sprof.run("doctor", env={"TMPDIR": "/nowhere"}, status=1).stderr


def on_standin(sprof, setup=""):
    """The environment of a machine with the stand-in GPU, on which `setup` has been run."""
    folder = standin_folder(sprof)
    source = sprof.directory / "setup.c"
    source.write_text(
        "void standin_fail(const char*, int); void standin_set(const char*, long);"
        f"__attribute__((constructor)) static void set_up(void) {{ {setup} }}"
    )
    library = compile_library(sprof, source, folder / "libcuda.so.1", folder / "libcupti.so.13")
    return {"LD_LIBRARY_PATH": str(folder), "LD_PRELOAD": library}


def test_a_gpu_that_works(sprof):
    checks = doctor(sprof.unprivileged(), env=on_standin(sprof, 'standin_set("devices", 2);'))
    assert "2 x Stand-in GPU" in checks["NVIDIA driver"]["found"]
    assert "version 130001" in checks["CUPTI"]["found"]
    assert checks["GPU counters"]["status"] == "ok", checks["GPU counters"]
    assert "no GPU support" not in sprof.run("--version").stdout


@pytest.mark.parametrize(
    ("setup", "name", "remedy"),
    [
        ('standin_set("devices", 0);', "NVIDIA driver", "nvidia-smi"),
        ('standin_set("version", 17);', "CUPTI", "CUDA 12.1 or later"),
        ('standin_set("version", 20);', "GPU counters", "CUDA 12.4 or later"),
        ('standin_fail("cuptiPCSamplingEnable", 35);', "GPU counters", "AdminUsers=0"),
        ('standin_fail("cuptiPCSamplingGetStallReasons", 35);', "GPU counters", "AdminUsers=0"),
        ('standin_set("other_subscriber", 1);', "GPU counters", "Run the job without it"),
    ],
)
def test_a_gpu_that_does_not(sprof, setup, name, remedy):
    checks = doctor(sprof.unprivileged(), "--for", "host", env=on_standin(sprof, setup))
    assert remedy in checks[name]["remedy"], checks[name]


def test_a_cupti_that_crashes_among_the_pythons_packages(sprof):
    source = sprof.directory / "crash.c"
    source.write_text("int cuptiGetVersion(void) { __builtin_trap(); }")
    library = sprof.directory / "packages/nvidia/cu13/lib/libcupti.so.13"
    library.parent.mkdir(parents=True)
    shutil.move(compile_library(sprof, source), library)
    env = {"PYTHONPATH": str(sprof.directory / "packages")}
    found = doctor(sprof, "--python", SYSTEM_PYTHON, env=env | on_standin(sprof))["CUPTI"]["found"]
    assert f"{library} gave no version: it crashed" in found

    env |= on_standin(sprof, 'standin_set("devices", 0);')
    checks = doctor(sprof.unprivileged(), "--python", SYSTEM_PYTHON, env=env)
    assert "it sees no GPU" in checks["NVIDIA driver"]["found"]
    assert checks["CUPTI"]["found"] == f"{library} is there, but needs a GPU and its driver"
    assert checks["CUPTI"]["status"] == "untried"


def test_the_version_of_the_real_cupti(sprof):
    library = real_cupti(sprof)
    found = doctor(sprof, env={"SPROF_CUPTI": library})["CUPTI"]["found"]
    assert f"version {cupti_version(library)}," in found
