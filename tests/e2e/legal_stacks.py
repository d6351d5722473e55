"""Checks stacks against the calls that a program declares. tests/programs/awkward.py says how."""

import re
from pathlib import Path

from harness import Stacks

CUT = "[frames cut]"
# The C functions that the program calls its own through, and those that share code with them.
CARRIER = re.compile(
    r"(?:builtins\.(sum|min|max|any|all|next|hasattr)|(list\.sort|_functools\.reduce"
    r"|(?:generator|coroutine)\.(?:throw|close)|callbacks\.\w+|zlib\.crc32))$"
)


class Program:
    def __init__(self, path):
        self.frame = re.compile(rf"(?:.*\.)?([^.]+) \({re.escape(path)}:(\d+)\)$")
        self.lines = ["", *Path(path).read_text().splitlines()]

    def function_at(self, number):
        for line in self.lines[number:0:-1]:
            if definition := re.search(r"def (\w+)", line):
                return definition[1]
            if re.match(r"\w", line):
                break
        return "<module>"

    def fault_in(self, stack, roots):
        """What is impossible about a folded stack, or None."""
        allowed, line, path = [[root] for root in roots], "", []
        in_library = False
        for frame in stack.split(";"):
            if frame == CUT:
                return None
            if re.search(r":\d+\)$", frame) and not self.frame.match(frame):
                in_library, path = True, []
            elif (carrier := CARRIER.match(frame)) and not in_library:
                path.append(carrier[1] or carrier[2])
                if line and path[-1].rpartition(".")[2] + "(" not in line:
                    return f"{frame} is not called by {line.strip()}"
            elif python := self.frame.match(frame):
                name, number = python[1], int(python[2])
                if name == "<module>" and not line and number < len(self.lines) - 1:
                    return None  # The program is still being imported.
                if name != self.function_at(number):
                    return f"line {number} is not in {name}"
                # A C function that ends in a tail call leaves no frame.
                if not any(set(path) <= set(way[:-1]) and way[-1] == name for way in allowed):
                    return f"{'>'.join([*path, name])} is not called by {line.strip()}"
                line, path, in_library = self.lines[number], [], False
                allowed = [way.split(">") for way in line.partition("# to:")[2].split()]
        return None

    def impossible(self, stacks, roots=("<module>",)):
        faults = ((self.fault_in(stack, roots), stack, seconds) for stack, seconds in stacks)
        return Stacks((f"{fault}: {stack}", seconds) for fault, stack, seconds in faults if fault)
