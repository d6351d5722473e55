"""Any program that runs without sprof runs with it, and prints the same."""

import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from conftest import lacks
from harness import SYSTEM_PYTHON
from twin_runs import namespaces, record_unharmed, run_plainly, work_seconds

pytestmark = pytest.mark.full


def build(sprof, name, compiler, *arguments):
    program = sprof.install / "programs" / name
    if not program.exists():
        command = [shutil.which(compiler) or lacks(compiler), "-o", program, *arguments]
        subprocess.run(command, check=True)
        program.chmod(0o755)
    return str(program)


def assert_runs_alike(sprof, *command):
    plain = run_plainly(command, sprof.user)
    run = sprof.record(*command, options=["-q"])

    assert (plain.returncode, run.stdout, run.stderr) == (0, plain.stdout, plain.stderr)


@pytest.fixture(params=["musl", "musl-script", "32-bit"])
def foreign(request, sprof):
    """A program into which the agent cannot be loaded."""
    if request.param == "32-bit":
        if not os.path.exists("/lib/ld-linux.so.2"):
            lacks("libc6-i386")
        return build(
            sprof, "i386", "cc", "-m32", "-nostdlib", "-pie", sprof.program("exits_i386.s")
        )
    musl = build(sprof, "musl", "musl-gcc", sprof.program("runs_arguments.c"))
    if request.param == "musl":
        return musl
    script = sprof.directory / "script"
    script.write_text(f"#!{musl} -\n")
    script.chmod(0o755)
    return str(script)


@pytest.mark.parametrize("parent", ["sprof", "shell", "system", "static"])
def test_a_program_of_another_kind_runs_whoever_starts_it(user, foreign, parent):
    static = build(user, "static", "cc", "-static", user.program("runs_arguments.c"))
    command = {
        "sprof": (),
        "shell": ("sh", "-c", '"$0"; echo $?'),
        "system": (SYSTEM_PYTHON, "-c", "import os, sys; print(os.system(sys.argv[1]))"),
        "static": (static,),
    }[parent]

    assert_runs_alike(user, *command, foreign)


def test_the_child_of_a_musl_program_has_the_agent(user):
    musl = build(user, "musl", "musl-gcc", user.program("runs_arguments.c"))
    stacks = record_unharmed(user, (), musl, user.program("spin"), 0.2)

    assert stacks.having("^_start;.*inner").seconds > 0.1


def test_the_agent_is_found_if_a_shell_expands_the_variable(user):
    script = 'eval "LD_PRELOAD=$LD_PRELOAD" exec "$0" 0.2'
    stacks = record_unharmed(user, (), "sh", "-c", script, user.program("spin"))

    assert stacks.having("^_start;.*inner").seconds > 0.1


def test_a_setuid_program_runs(privileged):
    program = shutil.copy("/usr/bin/id", privileged.directory)
    os.chmod(program, 0o4755)

    assert_runs_alike(privileged.unprivileged(), program, "-u")


def test_the_agent_loads_under_an_old_glibc(sprof):
    headers = subprocess.check_output(
        ["objdump", "-p", sprof.install / "lib/sprof/libsprof-agent.so"], text=True
    )
    needs = headers.partition("Version References")[2]

    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 17
    # Before 2.30, a symbol must be in the very library that is named for it.
    assert {"libdl.so.2", "libpthread.so.0"} <= set(re.findall(r"required from (\S+):", needs))


def test_libcs_own_shells_are_not_asked_for_an_agent_that_is_out_of_reach(user):
    hide = f"mount -t tmpfs none {user.install}/lib"
    code = f"import os; os.system('{hide}'); print(os.system('true'))"

    assert_runs_alike(user, *namespaces(user, "--mount"), SYSTEM_PYTHON, "-c", code)


def test_mlockall_under_the_usual_limit(user, source):
    limited = replace(user, prefix=("prlimit", f"--memlock={8 << 20}"))
    stacks = record_unharmed(limited, source, user.program("locks_memory"))

    assert work_seconds(stacks) > 0.08


@pytest.mark.parametrize(
    "mode", ["default", "ignored", "blocked", "with-another", "raw-block", "shell"]
)
def test_a_sigurg_that_the_job_does_not_handle_interrupts_nothing(user, mode):
    stacks = record_unharmed(user, (), user.program("foreign_signal"), mode)

    assert work_seconds(stacks) > 0.05
