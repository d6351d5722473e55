"""A project that is installed in site-packages is still the user's code."""

import shutil

import pytest
from harness import SYSTEM_PYTHON

FILES = {
    "project/__init__.py": "",
    "project/__main__.py": "from project.cli import main\nmain()\n",
    "project/cli.py": """
import click, helper
def train():
    helper.spin()
def main():
    click.invoke(train)
""",
    "click.py": "def invoke(command):\n    command()\n",
    "helper.py": """
import time
def spin():
    end = time.thread_time() + 0.3
    while time.thread_time() < end: sum(range(2000))
""",
    "pytest.py": "import helper\ndef main():\n    helper.spin()\n",
}

STUB = """#!{python}
import re
import sys
from {module} import main
if __name__ == '__main__':
    sys.argv[0] = re.sub(r'\\.exe$', '', sys.argv[0])
    sys.exit(main())
"""


@pytest.fixture
def installed(user):
    """Gives the variables under which the project and its commands are found."""
    packages = user.directory / "env/lib/python3/site-packages"
    commands = user.directory / "env/bin"
    (packages / "project").mkdir(parents=True)
    commands.mkdir()
    for name, text in FILES.items():
        (packages / name).write_text(text)
    for name, module in [("train", "project.cli"), ("pytest", "pytest")]:
        (commands / name).write_text(STUB.format(python=SYSTEM_PYTHON, module=module))
        (commands / name).chmod(0o755)
    return {"PYTHONPATH": str(packages), "PATH": f"{commands}:/usr/bin:/bin"}


def slowest_line(sprof, *arguments):
    return sprof.table(*arguments)["by-users-line"][0]["name"]


def test_a_module_that_a_launcher_runs_and_what_the_user_names(user, installed):
    user.record("sh", "-c", f"{SYSTEM_PYTHON} -m project; true", env=installed)
    diff = user.run("diff", "sprof.data", "sprof.data", "--by-library", "--your-code", "helper")

    assert slowest_line(user) == "train (project/cli.py:4)"
    assert slowest_line(user, "--your-code", "helper") == "spin (helper.py:5)"
    assert "Python: helper" not in diff.stdout
    assert "Python: your code" in diff.stdout
    assert "'helpr' matches no" in user.run("report", "--your-code", "helpr").stderr


def test_a_console_script_here_and_on_a_machine_that_lacks_it(user, installed):
    user.record("train", env=installed)
    here = slowest_line(user)
    shutil.rmtree(user.directory / "env")

    assert here == slowest_line(user) == "train (project/cli.py:4)"


def test_a_tool_is_not_the_users(user, installed):
    user.record("pytest", env=installed)

    assert slowest_line(user) == "[outside your code]"
