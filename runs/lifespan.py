"""Starts and stops an ASGI application around a test, with uvicorn's own code for that."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeAlias

from uvicorn import Config
from uvicorn.lifespan.on import LifespanOn

from ..core.errors import StoppedError, TargetError
from ..core.progress import Stop

App: TypeAlias = Callable[..., Awaitable[None]]


@asynccontextmanager
async def started(app: App, stop: Stop) -> AsyncIterator[App]:
    """Gives the application with its state, of which each request gets a copy."""
    config = Config(app, interface="asgi3", proxy_headers=False, log_config=None, ws="none")
    lifespan = LifespanOn(config)

    async def with_state(scope: dict[str, Any], receive: object, send: object) -> None:
        await app(scope | {"state": dict(lifespan.state)}, receive, send)

    await _unless(lambda: stop.requested, lifespan.startup())
    if stop.requested:
        raise StoppedError("Stopped while the application was starting.")
    if lifespan.should_exit:
        raise TargetError("The application's start-up failed.", "Its own log may say why.")
    try:
        yield with_state
    finally:
        was_stopped = stop.requested
        await _unless(lambda: stop.forced if was_stopped else stop.requested, lifespan.shutdown())


async def _unless(is_stopped: Callable[[], bool], work: Awaitable[None]) -> None:
    task = asyncio.ensure_future(work)
    try:
        while not (await asyncio.wait([task], timeout=0.1))[0]:
            if is_stopped():
                return
    finally:
        task.cancel()
