"""That the job runs as it would without sprof."""

import os
import resource
import select
import shutil
import signal
import subprocess
from dataclasses import replace

import pytest
from harness import SYSTEM_PYTHON, wait_until

pytestmark = pytest.mark.full

SPIN_UNTIL_TOLD = """
import select, sys
print("ready", flush=True)
while not select.select([0], [], [], 0)[0]:
    sum(range(100000))
print("finished")
"""


def test_streams_arguments_and_status_are_the_jobs(sprof):
    script = 'cat; printf "%s|" "$@"; echo err >&2; exit 7'
    arguments = ["[a,b]", "", "--", "-o", "++", "report"]
    run = sprof.record("sh", "-c", script, "sh", *arguments, options=["-q"], stdin="in ", status=7)

    assert (run.stdout, run.stderr) == ("in [a,b]||--|-o|++|report|", "err\n")
    assert sprof.info()["exit_code"] == 7


def test_the_dashes_may_be_left_out(sprof):
    assert sprof.run("record", "-q", "echo", "a", "-q", "--", "list").stdout == "a -q -- list\n"


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL, signal.SIGPIPE])
def test_death_by_signal_is_passed_on(sprof, number):
    sprof.record("sh", "-c", f"kill -{int(number)} $$", status=-number)

    assert sprof.info()["signal"] == number


def test_inherited_signal_state_and_descriptors_are_unchanged(sprof):
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})

    for command in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        plain = subprocess.check_output(command, preexec_fn=prepare, text=True)
        assert sprof.record(*command, preexec_fn=prepare).stdout == plain


@pytest.mark.parametrize(
    "mode", ["waits", "handlers", "blocked", "tiny-stacks", "descriptors", "raw-mask", "guard-page"]
)
def test_sampling_is_invisible_to_the_job(sprof, source, mode):
    command = [sprof.program("signals"), mode]
    plain = subprocess.check_output(command, text=True)

    assert sprof.record(*command, options=(*source, "-F", 999)).stdout == plain
    sampled = sprof.stacks().having(r"\bwork|waits_without|;main").seconds
    # That sampling went on. Ticks see little of what going to sleep costs.
    assert sampled > 0.4 * sprof.info()["actual_cpu_s"]


def test_a_pipe_that_the_job_closes_is_closed(sprof):
    reader, writer = os.pipe()
    code = f"import os; os.close({writer}); input()"
    with sprof.start("record", "--", SYSTEM_PYTHON, "-c", code, pass_fds=[writer]) as process:
        os.close(writer)
        assert select.select([reader], [], [], 60)[0]
        process.communicate("\n")
    os.close(reader)


def test_an_unaffordable_rate_is_thinned_and_the_job_gets_on(perf):
    script = perf.program("python_frames.py")
    run = perf.record(SYSTEM_PYTHON, script, "deep_native", options=("-F", 10000))
    info = perf.info()

    assert "sampled less often" in run.stderr
    # On a busy machine the recorder may lose some, which is not the thinning's doing.
    assert perf.stacks().having(r"^\[not sampled").seconds < 0.2 * info["actual_cpu_s"]


def test_recording_ends_with_the_command_and_a_daemon_lives_on(sprof):
    os.mkfifo(sprof.directory / "go")
    script = f"(read x <go; {sprof.program('spin')} 0.1 && touch done) >/dev/null 2>&1 &"
    sprof.record("sh", "-c", script)

    assert sprof.info()["complete"]
    (sprof.directory / "go").write_text("\n")
    wait_until((sprof.directory / "done").exists)


def test_a_growing_file_reads_and_the_job_survives_sprofs_death(sprof):
    with sprof.start("record", "-F", 999, "--", SYSTEM_PYTHON, "-c", SPIN_UNTIL_TOLD) as process:
        process.stdout.readline()
        wait_until(lambda: sprof.info()["samples"] > 50)
        process.kill()
        assert process.communicate("\n", timeout=60)[0] == "finished\n"

    assert "incomplete" in sprof.run("report").stderr
    assert sprof.rows("--by-symbol")["builtins.sum"]["total_s"] > 0


def test_a_stopped_recorder_loses_samples_and_says_how_many(sprof):
    code = "input()\ndef f(n): return any(map(f, [n - 1])) if n else sum(range(10**8))\nf(300)\n"
    with sprof.start(
        "record", "-F", 999, "--", SYSTEM_PYTHON, "-c", f"print(flush=True)\n{code}print()"
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        print(file=process.stdin, flush=True)
        process.stdout.readline()
        process.send_signal(signal.SIGCONT)
    info = sprof.info()

    assert info["lost_samples"] > 0
    assert sprof.rows("--by-symbol")["[lost samples]"]["self_s"] > 0.3 * info["actual_cpu_s"]


def test_a_full_disk_stops_the_recording_but_not_the_job(sprof):
    with sprof.start("record", "--", SYSTEM_PYTHON, "-c", SPIN_UNTIL_TOLD) as process:
        process.stdout.readline()
        wait_until(lambda: sprof.info()["samples"] > 0)
        size = sprof.info()["file_bytes"] + 30
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, size))
        assert any("recording has stopped" in line for line in process.stderr)
        assert process.communicate("\n", timeout=60)[0] == "finished\n"

    assert process.returncode == 0
    assert sprof.table("--by-symbol")["total_s"] > 0


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--", "no-such-command"], 127, "command not found"),
        (["--", "/etc/passwd"], 126, "Permission denied"),
        ([], 125, "no command"),
        (["--bogus", "--", "echo"], 125, "--bogus"),
        (["--duration", "soon", "--", "echo"], 125, "not a time"),
        (["--max-size", "200", "--", "echo"], 125, "too small"),
        (["--max-size", "1 gigs", "--", "echo"], 125, "not a size"),
        (["-p", "1", "--", "echo"], 125, "not both"),
        (["-F", "0", "--", "echo"], 125, "out of range"),
        (["-F", "fast", "--", "echo"], 125, "fast"),
        (["--source", "psychic", "--", "echo"], 125, "psychic"),
        (["-e", "bogons", "--", "echo"], 125, "unknown event 'bogons'"),
        (["-o", "missing/out.data", "--", "echo"], 125, "No such file"),
        (["-o", "/dev/full", "--", "echo"], 125, "No space"),
        (["-o", ".", "--", "echo"], 125, "Is a directory"),
    ],
)
def test_bad_input_fails_before_the_job_and_loses_nothing(sprof, arguments, status, message):
    sprof.record("true", "old")
    sprof.record("true", "new")
    files = {path.name: path.read_bytes() for path in sprof.directory.iterdir()}
    run = sprof.run("record", *arguments, status=status)

    assert message in run.stderr
    assert not run.stdout
    assert {path.name: path.read_bytes() for path in sprof.directory.iterdir()} == files


def test_insisting_on_refused_perf_events_is_an_error(sprof):
    run = sprof.refusing("perf").record("echo", options=("--source", "perf"), status=125)

    assert "--source timer" in run.stderr


def test_an_existing_recording_becomes_old(sprof):
    sprof.record("true")
    sprof.record("false", status=1)

    assert sprof.info("sprof.data.old")["command"] == ["true"]


def test_the_output_may_be_a_link(sprof):
    (sprof.directory / "sprof.data").symlink_to("scratch.data")
    sprof.record("true")

    assert sprof.info("scratch.data")["complete"]


def test_another_preload_and_a_path_with_a_space(sprof):
    moved = replace(sprof, install=sprof.directory / "my tools")
    for part in ("bin", "lib"):
        shutil.copytree(sprof.install / part, moved.install / part)
    plugin = sprof.program("libplugin_first.so")
    script = f"grep -c plugin_first /proc/self/maps; {sprof.program('spin')} 0.3"
    run = moved.record("sh", "-c", script, options=["-q"], env={"LD_PRELOAD": plugin})

    assert (int(run.stdout) > 0, run.stderr) == (True, "")
    assert sprof.stacks().having("^_start;.*inner").seconds > 0.2


def test_the_agent_binds_its_symbols_before_any_signal(sprof):
    agent = sprof.install / "lib/sprof/libsprof-agent.so"
    dynamic = subprocess.check_output(["readelf", "-d", agent], text=True)

    assert "BIND_NOW" in dynamic
