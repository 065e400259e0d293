"""Calling users' functions, plain or async, from plain or async code.

The engine is written once, as coroutines that make each such call through a `Caller`. With
`blocking`, those coroutines never suspend, so they run without an event loop: `verify` then works
inside a notebook's loop, and an agent is free to call `asyncio.run` itself.
"""

import inspect
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import ExitStack
from functools import cache
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class Caller(Protocol):
    async def __call__(
        self, function: Callable[..., Any], *args: Any, slow: bool = False
    ) -> Any: ...


async def call_async(function: Callable[..., Any], *args: Any, slow: bool = False) -> Any:
    """A slow plain function gets a thread, to keep the event loop free."""
    if slow and not inspect.iscoroutinefunction(function):
        from anyio import to_thread

        result = await to_thread.run_sync(function, *args)
    else:
        result = function(*args)
    return await result if inspect.isawaitable(result) else result


def blocking(work: Callable[[Caller], Coroutine[Any, Any, T]]) -> T:
    """Runs `work` on this thread. Its async callees share one event loop, on another."""
    with ExitStack() as stack:

        @cache
        def portal() -> Any:
            from anyio.from_thread import start_blocking_portal

            return stack.enter_context(start_blocking_portal())

        async def call(function: Callable[..., Any], *args: Any, slow: bool = False) -> Any:
            result = function(*args)
            return portal().call(_wait, result) if inspect.isawaitable(result) else result

        try:
            work(call).send(None)
        except StopIteration as finished:
            outcome: T = finished.value
            return outcome
    raise RuntimeError("A coroutine awaited something other than its caller")


async def _wait(awaitable: Awaitable[T]) -> T:
    return await awaitable
