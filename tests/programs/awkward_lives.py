"""Code that comes and goes, or nests deeply: awkward_lives.py SCENE [ARGUMENT...]."""

import ctypes
import importlib
import os
import resource
import shutil
import sys
import time
from pathlib import Path


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(300))


def recurse(depth):
    return spin(0.4) if depth == 0 else recurse(depth - 1)


def recursion():
    sys.setrecursionlimit(20000)
    recurse(10000)


def imports():
    """Each link imports the next from a line that tells its number."""
    count = int(sys.argv[2])
    sys.setrecursionlimit(20000)
    sys.dont_write_bytecode = True
    sys.path.insert(0, ".")
    for number in range(1, count + 1):
        last = "import __main__; __main__.spin(0.4)"
        body = f"import link_{number + 1}" if number < count else last
        Path(f"link_{number}.py").write_text("\n" * (number - 1) + body)
    importlib.import_module("link_1")


def fresh_code():
    """Prints how far its memory has grown since the first tenth."""
    seconds, number, early = float(sys.argv[2]), 0, 0
    while time.thread_time() < seconds:
        number += 1
        scope = {}
        source = "\n" * (number % 7) + f"def made_{number}(): sum(range(9000))"
        exec(compile(source, f"<made {number}>", "exec"), scope)
        (even if number % 2 == 0 else odd)(scope[f"made_{number}"])
        scope.clear()
        if time.thread_time() < seconds / 10:
            early = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - early)


def even(function):
    function()


def odd(function):
    function()


# Each interpreter has a function named after it, which runs `script` in another or else spins.
GUEST = """
import importlib, time
interpreters = importlib.import_module({module!r})
def in_{name}(other=None, script=None):
    if other is not None:
        return interpreters.run_string(other, script)
    end = time.thread_time() + 0.02
    while time.thread_time() < end:
        sum(range(300))
"""


def subinterpreters():
    module = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    interpreters = importlib.import_module(module)

    def create(name):
        guest = interpreters.create()
        interpreters.run_string(guest, GUEST.format(module=module, name=name))
        return guest

    older, newer = create("older"), create("newer")
    for _ in range(5):
        interpreters.run_string(older, f"in_older({int(newer)}, 'in_newer()')")  # older, newer
        interpreters.run_string(newer, f"in_newer({int(older)}, 'in_older()')")  # newer, older
        spin(0.02)
        brief = create("brief")
        interpreters.run_string(brief, "in_brief()")  # brief
        interpreters.destroy(brief)
    interpreters.destroy(older)
    interpreters.destroy(newer)


def compiled():
    """torch.compile runs rewritten code, and after a graph break a function that it made up."""
    import torch

    def model(value):
        value = value.sin()
        torch._dynamo.disable(even)(lambda: spin(0.002))
        return value.cos()

    fast = torch.compile(model, backend=sys.argv[2])
    for _ in range(200):
        fast(torch.ones(200_000))


def libraries():
    """Each of two libraries is loaded from one path, which soon has the other or nothing."""
    first, second, close = *sys.argv[2:4], ctypes.CDLL(None).dlclose
    for turn in range(4):
        shutil.copy(first, "plugin.so")
        library = ctypes.CDLL("./plugin.so")
        os.unlink("plugin.so")
        if turn % 3 == 0:
            shutil.copy(second, "plugin.so")
        (even if turn % 2 == 0 else odd)(library.run)
        close(ctypes.c_void_p(library._handle))
        first, second = second, first


if __name__ == "__main__":
    globals()[sys.argv[1]]()
