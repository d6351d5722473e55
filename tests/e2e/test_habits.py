"""Help, suggestions, the manual page, completion and colour."""

import os
import pty
import re
import shlex
import shutil
import subprocess

import pytest
from conftest import BUILD, TESTS, lacks
from harness import SYSTEM_PYTHON

COMMANDS = ["record", "report", "diff", "top", "dump", "info", "list", "doctor", "completion"]
SHARE = BUILD / "share"


def flags_in_help(sprof, command):
    text = sprof.run(command, "--help").stdout
    named = re.findall(r"^ +((?:-\w, ?)?--[\w-]+)", text, re.MULTILINE)
    return {flag.strip() for names in named for flag in names.split(",")}


def need(program):
    return shutil.which(program) or lacks(program)


def test_these_are_all_the_commands(sprof):
    listed = sprof.run("--help").stdout.lower().partition("subcommands:")[2].split("\n\n")[0]
    assert re.findall(r"^  (\w+)", listed, re.MULTILINE) == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_that_use_real_flags(sprof, command):
    examples = sprof.run(command, "--help").stdout.partition("\nExample")[2]
    uses = re.findall(rf"sprof {command}\b(.*)", examples)
    assert uses
    for use in uses:
        own = re.split(r" -- | \| ", re.sub(r"\$\(.*?\)", "1", use))[0]
        assert set(re.findall(r" (--?[A-Za-z][\w-]*)", own)) <= flags_in_help(sprof, command)


@pytest.mark.parametrize(
    ("line", "message", "status"),
    [
        ("reprot", "unknown command reprot. Did you mean report? See `sprof --help`", 2),
        ("--verison", "Did you mean --version?", 2),
        ("python train.py", "sprof record -- COMMAND", 2),
        ("report --by-lines", "Did you mean --by-line? See `sprof report --help`", 2),
        ("report --symbol", "Did you mean --by-symbol?", 2),
        ("report --metrc=wall", "Did you mean --metric?", 2),
        ("report -tree", "Did you mean --tree?", 2),
        ("report --zzzzzz", "unknown option --zzzzzz. See", 2),
        ("dump --pdi 1", "Did you mean --pid?", 2),
        ("record --freq 10 -- touch ran", "Did you mean --frequency?", 125),
        ("record --epochs 3 touch ran", "own options go after --", 125),
    ],
)
def test_a_mistyped_word(sprof, line, message, status):
    assert message in sprof.run(*line.split(), status=status).stderr
    assert not list(sprof.directory.iterdir())


@pytest.mark.full
def test_the_manual_page_has_every_flag_and_leaves_glibcs_name_alone(sprof):
    [page] = (SHARE / "man/man1").iterdir()
    assert page.name == "sprof-profiler.1"
    names = subprocess.check_output([need("lexgrog"), page], text=True)
    assert re.findall(r'"(\S+) - ', names) == ["sprof-profiler"]
    shown = subprocess.run(
        [need("man"), "--warnings", "-l", page], capture_output=True, text=True, check=True
    )
    assert shown.stderr == ""
    sections = re.split(r"^   sprof (\w+)$", shown.stdout, flags=re.MULTILINE)[1:]
    assert sections[::2] == COMMANDS
    for command, text in zip(COMMANDS, sections[1::2], strict=True):
        assert flags_in_help(sprof, command) - {"-h", "--help"} <= set(re.split(r"[\s,]+", text))


def complete_in_bash(line):
    script = f"""
        source {SHARE}/bash-completion/completions/sprof
        COMP_WORDS=({shlex.join(line.split(" "))})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _sprof
        echo "${{COMPREPLY[@]}}"
    """
    return set(subprocess.check_output(["bash", "-c", script], text=True).split())


def test_bash_completes_what_help_shows(sprof):
    assert complete_in_bash("sprof ") == set(COMMANDS)
    for command in COMMANDS:
        assert complete_in_bash(f"sprof {command} -") == flags_in_help(sprof, command)
    assert complete_in_bash("sprof record --gpu ") == {"auto", "off", "time", "pc"}
    assert complete_in_bash("sprof record --gpu = t") == {"time"}
    assert complete_in_bash("sprof completion z") == {"zsh"}
    assert "python3" in complete_in_bash("sprof record -- pytho")
    assert complete_in_bash("sprof record -- python3 --fre") == set()


def read_terminal(command, **options):
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, **options):
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal:
            shown = b""
            try:
                while part := terminal.read(4096):
                    shown += part
            except OSError:  # The other end is closed.
                pass
    return shown.decode()


@pytest.mark.full
def test_zsh_completes_at_the_tab_key(sprof):
    (sprof.directory / "only.data").touch()
    typed = {
        "sprof doc": "sprof doctor",
        "sprof report --by-sy": "sprof report --by-symbol",
        "sprof record --gpu ti": "sprof record --gpu time",
        "sprof info onl": "sprof info only.data",
        "sprof record -q -- whoam": "sprof record -q -- whoami",
    }
    # Ctrl-A and `echo` turn the completed line into output. The keys are fed through the line
    # editor's own queue, as a terminal may drop what is typed ahead.
    keys = "".join(f"{line}\\t\\x01echo DONE \\n" for line in typed) + "exit\\n"
    (sprof.directory / ".zshrc").write_text(
        f"fpath=({SHARE}/zsh/site-functions $fpath); autoload compinit; compinit -u; bindkey -e\n"
        f"keys=$'{keys}'\n"
        "zle-line-init() { zle -U $keys; keys= }; zle -N zle-line-init\n"
    )
    env = {"HOME": str(sprof.directory), "PATH": "/usr/bin:/bin", "TERM": "dumb"}
    shown = read_terminal(
        ["timeout", "-s9", "120", need("zsh"), "-di"],
        env=env,
        cwd=sprof.directory,
        start_new_session=True,
    )
    assert re.findall(r"\nDONE (.*)\r", shown) == list(typed.values())


def test_no_color(sprof):
    sprof.record(SYSTEM_PYTHON, "-c", "sum(range(20_000_000))")
    command = [sprof.path, "report", "--by-symbol"]
    assert "\x1b[" in read_terminal(command, cwd=sprof.directory, env={"TERM": "xterm"})
    plain = read_terminal(command, cwd=sprof.directory, env={"TERM": "xterm", "NO_COLOR": "1"})
    assert "%" in plain
    assert "\x1b" not in plain


def test_troubleshooting_is_headed_by_real_messages():
    root = TESTS.parent
    sources = [
        path.read_text()
        for folder in ("cli", "cmake", "python", "recording", "report", "sampler")
        for path in (root / folder).rglob("*")
        if path.suffix in (".cpp", ".cmake", ".py")
    ]
    # Adjacent string literals are one message.
    messages = re.sub(r'"\s*\n\s*f?"', "", "\n".join(sources))
    page = (root / "docs/troubleshooting.md").read_text()
    headings = re.findall(r"^### `(.*)`$", page, re.MULTILINE)
    assert len(headings) == page.count("\n### ") > 10
    parts = [part.strip() for heading in headings for part in heading.split("…")]
    assert [part for part in parts if part not in messages] == []
