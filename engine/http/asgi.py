"""Calls an ASGI application in this process, as a server would.

httpx's own transport gives nothing of an answer until the application has returned, so it cannot
read a stream, and it counts background tasks as latency.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from typing import Any, TypeAlias
from urllib.parse import unquote

import httpx

_Event: TypeAlias = MutableMapping[str, Any]
App: TypeAlias = Callable[..., Awaitable[None]]

_BACKGROUND_SECONDS = 5.0  # at the end, for what handlers still do after they have answered


class AsgiTransport(httpx.AsyncBaseTransport):
    def __init__(self, app: App) -> None:
        self._app = app
        self._tasks: set[asyncio.Task[None]] = set()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        call = _Call(self._app, request, await request.aread())
        self._tasks.add(call.task)
        call.task.add_done_callback(self._tasks.discard)
        try:
            start = await call.events.get()
        except BaseException:
            await call.aclose()
            raise
        if start is None or start["type"] != "http.response.start":
            await call.aclose()
            return httpx.Response(500, stream=httpx.ByteStream(b""))
        return httpx.Response(start["status"], headers=list(start.get("headers", ())), stream=call)

    async def aclose(self) -> None:
        if self._tasks:
            _, late = await asyncio.wait(self._tasks, timeout=_BACKGROUND_SECONDS)
            for task in late:
                task.cancel()


class _Call(httpx.AsyncByteStream):
    """One request, and the body of its answer."""

    def __init__(self, app: App, request: httpx.Request, body: bytes) -> None:
        self.events: asyncio.Queue[_Event | None] = asyncio.Queue()  # None: the call has returned
        self._body: bytes | None = body
        self._is_head = request.method == "HEAD"
        self._is_whole = False
        self._closed = asyncio.Event()
        self.task = asyncio.create_task(self._run(app, _scope(request)))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while (event := await self.events.get()) is not None:
            self._is_whole = not event.get("more_body")
            yield b"" if self._is_head else bytes(event.get("body", b""))
            if self._is_whole:
                return
        raise httpx.ReadError("the application stopped in the middle of its answer")

    async def aclose(self) -> None:
        self._closed.set()
        if not self._is_whole:  # an endless stream may never ask whether its client has gone
            self.task.cancel()

    async def _run(self, app: App, scope: _Event) -> None:
        # A crash is a 500, or a dropped connection once the answer has begun.
        with contextlib.suppress(Exception):
            await app(scope, self._receive, self._send)
        self.events.put_nowait(None)

    async def _receive(self) -> _Event:
        if self._body is None:
            await self._closed.wait()
            return {"type": "http.disconnect"}
        body, self._body = self._body, None
        return {"type": "http.request", "body": body, "more_body": False}

    async def _send(self, event: _Event) -> None:
        if not self._closed.is_set():
            self.events.put_nowait(event)
        await asyncio.sleep(0)  # so the reader keeps up with a handler that never waits


def _scope(request: httpx.Request) -> _Event:
    url = request.url
    raw_path, _, query = url.raw_path.partition(b"?")
    return {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.3"},
        "http_version": "1.1",
        "method": request.method,
        "scheme": url.scheme,
        "path": unquote(raw_path.decode("ascii")),
        "raw_path": raw_path,
        "query_string": query,
        "root_path": "",
        "headers": [(name.lower(), value) for name, value in request.headers.raw],
        "server": (url.host, url.port or (443 if url.scheme == "https" else 80)),
        "client": ("127.0.0.1", 49152),
    }
