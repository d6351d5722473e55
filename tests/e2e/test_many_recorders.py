"""Recorders that share a directory."""

import socket

import pytest

HOST = socket.gethostname()


def files(sprof):
    return sorted(path.name for path in sprof.directory.iterdir())


def start_waiting(sprof, label, *options):
    """Its job runs until its input is closed."""
    return sprof.start("record", *options, "--", "sh", "-c", "echo; read line; exit 0", label)


def test_placeholders(sprof):
    pattern = "%h-{host}-%r-{rank}-100%%-{x}-%p-{pid}"
    with sprof.start("record", "-o", pattern, "true", env={"SLURM_PROCID": "7"}) as recorder:
        message = recorder.communicate()[1]

    name = f"{HOST}-{HOST}-7-7-100%-{{x}}-{recorder.pid}-{recorder.pid}"
    assert files(sprof) == [name]
    assert f"sprof report {name}" in message


@pytest.mark.parametrize(("name", "cause"), [("%r", "no launcher"), ("5%", "unknown placeholder")])
def test_a_placeholder_without_a_value_is_refused(sprof, name, cause):
    assert cause in sprof.record("touch", "ran", options=("-o", name), status=125).stderr
    assert not files(sprof)


@pytest.mark.parametrize(
    ("env", "options", "expected"),
    [
        ({"SLURM_PROCID": "3", "SLURM_STEP_NUM_TASKS": "4"}, (), "sprof.rank3.data"),
        ({"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2"}, ("-o", "./a"), "a.rank1"),
        ({"PMI_RANK": "1", "PMI_SIZE": "2"}, ("-o", "a.%r"), "a.1"),
        ({"PMI_RANK": "0", "PMI_SIZE": "1"}, (), "sprof.data"),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, (), "sprof.data"),
        ({"RANK": "1", "WORLD_SIZE": "2"}, (), "sprof.rank1.data"),
        ({"RANK": "1", "WORLD_SIZE": "2"}, ("-o", "mine.data"), "mine.data"),
    ],
)
def test_tasks_of_a_launcher_get_their_own_files(sprof, env, options, expected):
    run = sprof.record("true", options=options, env=env)

    assert files(sprof) == [expected]
    assert ("one of several tasks" in run.stderr) == ("rank" in expected)


def test_recorders_that_start_together_keep_every_recording(sprof):
    user = sprof.unprivileged()
    labels = [f"job{number}" for number in range(6)]
    recorders = [start_waiting(user, label, "--max-size", "1M") for label in labels]
    for recorder in recorders:
        recorder.stdout.readline()
    messages = [recorder.communicate()[1] for recorder in recorders]

    assert sum("another recorder is writing sprof.data" in text for text in messages) == 5
    assert len(files(sprof)) == 6
    for label, message in zip(labels, messages, strict=True):
        name = message.rpartition("wrote ")[2].split()[0]
        assert label in str(sprof.info(name)["command"])


def test_the_lock_of_a_killed_recorder_is_taken_over(sprof):
    with start_waiting(sprof, "killed") as recorder:
        recorder.stdout.readline()
        recorder.kill()
        recorder.wait()
        sprof.record("true")

    assert files(sprof) == ["sprof.data", "sprof.data.old"]


def test_a_lock_from_another_host_is_respected(sprof):
    (sprof.directory / "sprof.data").write_text("theirs")
    (sprof.directory / ".sprof.data.lock").write_text(f"not-{HOST}\n")
    run = sprof.record("true", options=("-q",))

    assert (sprof.directory / "sprof.data").read_text() == "theirs"
    assert "remove .sprof.data.lock" in run.stderr
    assert len(list(sprof.directory.glob(f"sprof.{HOST}.*.data"))) == 1
