"""Regions, steps and pauses."""

from __future__ import annotations

import sys
from typing import Any, Callable, TypeVar, cast

from sprof._agent import Agent, connect

Function = TypeVar("Function", bound=Callable[..., Any])

_NAME_BYTES = 96
_MOST_NAMES = 1024
_agent = connect()
_modules = sys.modules


def _ask_pytorch() -> bool:
    global _is_traced
    if "torch._dynamo" not in _modules:
        return False
    check = getattr(_modules.get("torch.compiler"), "is_dynamo_compiling", None)
    if check is None:
        return False
    if check():
        return True
    _is_traced = check
    return False


# Whether torch.compile is reading this code, where a call to the agent would break its graph.
_is_traced: Callable[[], bool] = _ask_pytorch


class Region:
    """A context manager and decorator, from region(). Any number of threads may be inside."""

    __slots__ = ("_name", "_number")

    def __init__(self, name: str, number: int) -> None:
        self._name = name
        self._number = number

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Numbers differ between processes."""
        return "_OTHER" if self is _OTHER else (region, (self._name,))

    def __enter__(self) -> None:
        if _agent is not None and not _is_traced():
            _agent.enter(self._number)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if _agent is not None and not _is_traced():
            _agent.leave(self._number)

    def __call__(self, function: Function) -> Function:
        # Also without an agent, as sprof.profile() may yet load one.
        from sprof._decorators import decorate

        return cast(Function, decorate(function, self, self._locate))

    def _locate(self) -> tuple[Agent | None, int]:
        return (None if _is_traced() else _agent), self._number


_OTHER = Region("", 0)
_regions: dict[str, Region] = {}


def region(name: str) -> Region:
    """Labels this thread's time: `with sprof.region("eval"):` or `@sprof.region("eval")`."""
    if _is_traced():
        return _OTHER
    if type(name) is not str:
        name = str(name)
    return _regions.get(name) or _add_region(name)


def _add_region(name: str) -> Region:
    if len(_regions) >= _MOST_NAMES:
        return _OTHER
    number = _number_for(name, _agent) if _agent is not None else 0
    return _regions.setdefault(name, Region(name, number))


def _number_for(name: str, agent: Agent) -> int:
    whole = name.replace("\0", " ").encode(errors="replace") or b"[unnamed]"
    return agent.name_region(whole[:_NAME_BYTES].decode(errors="ignore").encode())


def use_agent(agent: Agent, keeps_names: bool) -> None:
    """For a recording that begins in a running process."""
    global _agent
    knows_names = keeps_names and _agent is not None
    _agent = agent
    if not knows_names:
        for name, known in list(_regions.items()):
            known._number = _number_for(name, agent)


def step() -> None:
    """Counts the end of one step of this process."""
    if _agent is not None and not _is_traced():
        _agent.step(0)


def pause() -> None:
    """Stops recording the stacks of this process. Its time goes to the row [paused]."""
    if _agent is not None and not _is_traced():
        _agent.set_paused(1)


def resume() -> None:
    """Ends a pause, however often pause() was called."""
    if _agent is not None and not _is_traced():
        _agent.set_paused(0)
