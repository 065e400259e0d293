"""Calls the user's agent or judge, so that nothing it does can keep a run from ending."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context


async def call_user(function: Callable[..., object], *arguments: object) -> object:
    """A plain function gets a thread, and may return something to await."""
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*arguments)
        result = await asyncio.wrap_future(_in_thread(lambda: function(*arguments)))
        return await result if inspect.isawaitable(result) else result
    except asyncio.CancelledError:
        task = asyncio.current_task()
        if task is None or task.cancelling():
            raise
        # It awaited something that was cancelled. Passed on, that would end a worker in silence.
        raise RuntimeError("its work was cancelled") from None


def _in_thread(work: Callable[[], object]) -> "Future[object]":
    """A daemon, unlike a pool's threads, for which Python waits at exit however long they hang."""
    future: Future[object] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except StopIteration:  # which no asyncio future can hold
            future.set_exception(RuntimeError("it raised StopIteration"))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future
