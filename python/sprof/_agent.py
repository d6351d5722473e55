"""The way to sprof's agent, which `sprof record` or sprof.profile() loads into the job."""

from __future__ import annotations

import os
import sys
from typing import Callable

Call = Callable[[int], int]


class Agent:
    """Its calls are described in sampler/agent/core/regions.cpp."""

    def __init__(self) -> None:
        import ctypes

        # Prototypes of our own, as the attributes of ctypes.pythonapi belong to the job.
        process = ctypes.PyDLL(None)
        pointer, text = ctypes.c_void_p, ctypes.c_char_p
        find = ctypes.PYFUNCTYPE(pointer, text, pointer, pointer)(
            ("sprof_python_method_1", process)
        )
        wrap = ctypes.PYFUNCTYPE(ctypes.py_object, pointer, pointer, pointer)(
            ("PyCFunction_NewEx", process)
        )

        def built_in(name: bytes) -> Call:
            definition = find(name, process.PyLong_AsLong, process.PyLong_FromLong)
            if not definition:
                raise LookupError(name)
            call: Call = wrap(definition, None, None)
            return call

        self.enter = built_in(b"enter")
        self.reenter = built_in(b"reenter")
        self.leave = built_in(b"leave")
        self.leave_above = built_in(b"leave_above")
        self.open_count = built_in(b"open_count")
        self.step = built_in(b"step")
        self.set_paused = built_in(b"set_paused")
        self.name_region: Callable[[bytes], int] = ctypes.PYFUNCTYPE(ctypes.c_long, text)(
            ("sprof_name_region_1", process)
        )


def connect() -> Agent | None:
    if "SPROF_AGENT" not in os.environ or sys.implementation.name != "cpython":
        return None
    try:
        return Agent()
    except Exception:  # No agent, no recorder or no ctypes: the job runs on all the same.
        return None
