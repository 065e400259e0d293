"""Runs a workflow so that Ctrl-C and SIGTERM end it in good order."""

import importlib.util
import signal
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import anyio

from ..core.errors import unwrapped
from ..core.progress import Stop, Watcher

Result = TypeVar("Result")

# `timeout`, `make` and `uv run` pass on a signal that their process group has already delivered.
ECHO_SECONDS = 0.25
GRACE_SECONDS = 3.0


def run_stoppable(work: Callable[[Stop], Awaitable[Result]], watcher: Watcher) -> Result:
    """The first signal asks `work` to clean up and return, and the second to skip the clean-up.

    Raises KeyboardInterrupt if it still has not returned a few seconds after the second.
    """
    stop = Stop()
    options = {"use_uvloop": importlib.util.find_spec("uvloop") is not None}
    with _signals(stop):
        return anyio.run(_supervise, work, stop, watcher, backend_options=options)


async def _supervise(
    work: Callable[[Stop], Awaitable[Result]], stop: Stop, watcher: Watcher
) -> Result:
    async def watch() -> None:
        await _until(lambda: stop.requested)
        watcher.note("Stopping and cleaning up. Press Ctrl-C again to skip the clean-up.")
        await _until(lambda: stop.forced)
        await anyio.sleep(GRACE_SECONDS)
        group.cancel_scope.cancel()

    with unwrapped():
        async with anyio.create_task_group() as group:
            group.start_soon(watch)
            result = await work(stop)
            group.cancel_scope.cancel()
            return result
    raise KeyboardInterrupt


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():
        await anyio.sleep(0.1)


@contextmanager
def _signals(stop: Stop) -> Iterator[None]:
    first = 0.0

    def handle(number: int, frame: object) -> None:
        nonlocal first
        if not stop.requested:
            stop.requested, first = True, time.monotonic()
        elif time.monotonic() - first > ECHO_SECONDS:
            stop.forced = True

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = [signal.signal(number, handle) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
