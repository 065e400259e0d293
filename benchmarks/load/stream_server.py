"""A server of event streams with known delays, which also notes those that it really kept."""

import asyncio
import json
import multiprocessing
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import quantiles
from typing import Any
from urllib.request import ProxyHandler, build_opener

import uvloop

FIRST, GAP, EVENTS = 0.2, 0.1, 20
_EVENTS = {"description": "", "content": {"text/event-stream": {"schema": {"type": "object"}}}}
_DOCUMENT = {
    "openapi": "3.1.0",
    "info": {"title": "Streams", "version": "1"},
    "paths": {"/ticks": {"get": {"responses": {"200": _EVENTS}}}},
}
_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
_EVENT = b'10\r\ndata: {"n": 1}\n\n\r\n'


class _Ticks(asyncio.Protocol):
    """Takes each read for one request, which holds for small GETs on loopback."""

    def __init__(self, kept: dict[str, list[float]], open_now: list[int]) -> None:
        self._kept, self._open = kept, open_now  # how many now, and the most

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        if not data.startswith(b"GET /ticks"):
            body = json.dumps(self._truth() if b"/truth" in data else _DOCUMENT).encode()
            self._transport.write(
                b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
            )
            return
        self._open[:] = self._open[0] + 1, max(self._open[0] + 1, self._open[1])
        self._transport.write(_HEAD)
        asyncio.get_running_loop().call_later(FIRST, self._tick, 1, time.perf_counter())

    def _tick(self, number: int, since: float) -> None:
        if self._transport.is_closing():
            self._open[0] -= 1
            return
        now = time.perf_counter()
        self._kept["gap" if number > 1 else "first_event"].append(1000 * (now - since))
        self._transport.write(_EVENT + b"0\r\n\r\n" * (number == EVENTS))
        if number < EVENTS:
            asyncio.get_running_loop().call_later(GAP, self._tick, number + 1, now)
        else:
            self._open[0] -= 1

    def _truth(self) -> dict[str, Any]:
        cuts = {
            name: dict(enumerate(quantiles(times, n=100), 1)) for name, times in self._kept.items()
        }
        return cuts | {"most_at_once": self._open[1]}


def _serve(listener: socket.socket) -> None:
    async def main() -> None:
        kept, open_now = {"first_event": [], "gap": []}, [0, 0]
        loop = asyncio.get_running_loop()
        await (
            await loop.create_server(lambda: _Ticks(kept, open_now), sock=listener, backlog=2048)
        ).serve_forever()

    uvloop.run(main())


@contextmanager
def stream_server() -> Iterator[tuple[str, Callable[[], Any]]]:
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        process = multiprocessing.get_context("fork").Process(target=_serve, args=(listener,))
        process.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            yield url, lambda: json.load(build_opener(ProxyHandler({})).open(f"{url}/truth"))
        finally:
            process.kill()
