"""Puts functions in regions. One that can be suspended is inside only while it runs."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from typing import Any, AsyncGenerator, Callable, ContextManager, Generator, Optional, Tuple

from sprof._agent import Agent

AnyFunction = Callable[..., Any]
# Gives the agent of the moment, if there is one, and its number for the region.
Locate = Callable[[], Tuple[Optional[Agent], int]]


class _Activation:
    """One call's regions, which close whenever it is suspended and open again when it resumes."""

    def __init__(self, locate: Locate) -> None:
        self._locate = locate
        self._numbers: list[int] | None = None

    def _run(self, resume: AnyFunction, *arguments: object) -> Any:
        agent, own_number = self._locate()
        if agent is None:
            return resume(*arguments)
        depth = agent.open_count(0)
        if self._numbers is None:
            agent.enter(own_number)
            self._numbers = []
        while self._numbers:
            agent.reenter(self._numbers.pop())
        try:
            return resume(*arguments)
        finally:
            while (number := agent.leave_above(depth)) >= 0:
                self._numbers.append(number)

    def drive(self, body: Any) -> Generator[Any, Any, Any]:
        """Does what `yield from body` would."""
        resume, sent = body.send, None
        while True:
            try:
                # In a list, so that a large value is not kept alive here.
                yielded = [self._run(resume, sent)]
            except StopIteration as stop:
                return stop.value
            finally:
                sent = None
            try:
                resume, sent = body.send, (yield yielded.pop())
            except GeneratorExit:
                self._run(body.close)
                raise
            except BaseException as error:
                resume, sent = body.throw, error

    @types.coroutine
    def wait_for(self, body: Any) -> Generator[Any, Any, Any]:
        return (yield from self.drive(body))


def decorate(function: AnyFunction, region: ContextManager[None], locate: Locate) -> object:
    def call(*args: Any, **kwargs: Any) -> Any:
        with region:
            return function(*args, **kwargs)

    def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from _Activation(locate).drive(function(*args, **kwargs)))

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await _Activation(locate).wait_for(function(*args, **kwargs))

    async def generate_async(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        activation, body = _Activation(locate), function(*args, **kwargs)
        request = _first_request(body)
        while True:
            try:
                yielded = [await activation.wait_for(request)]
            except StopAsyncIteration:
                return
            try:
                request = body.asend((yield yielded.pop()))
            except GeneratorExit:
                await activation.wait_for(body.aclose())
                raise
            except BaseException as error:
                request = body.athrow(error)

    if isinstance(function, (staticmethod, classmethod)):
        inner: Any = decorate(function.__func__, region, locate)
        return type(function)(inner)
    # A function in place of a class, a module or another object would lose its behaviour.
    if not inspect.isfunction(function) and not inspect.ismethod(function):
        return function
    # torch.compile keeps its cache on the code object, and TorchScript looks names up in the
    # wrapper's globals, so the wrapper must have the function's own of both.
    code = call.__code__.replace(co_name=function.__name__)
    scope = getattr(function, "__globals__", {})
    wrapper: AnyFunction = types.FunctionType(code, scope, closure=call.__closure__)
    if inspect.isgeneratorfunction(function):
        is_awaitable = function.__code__.co_flags & inspect.CO_ITERABLE_COROUTINE
        wrapper = types.coroutine(generate) if is_awaitable else generate
    elif inspect.iscoroutinefunction(function):
        wrapper = call_async
    elif inspect.isasyncgenfunction(function):
        wrapper = generate_async
    return functools.wraps(function)(wrapper)


def _first_request(body: AsyncGenerator[Any, Any]) -> Any:
    """Hides the generator from the event loop, which would close it beside its wrapper."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return body.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
