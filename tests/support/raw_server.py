"""A loopback server that answers with exactly the bytes a test gives, and counts what it gets."""

import asyncio
import json
import socket
import struct
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass


def response(status=200, body=b"{}", **headers):
    """A whole answer. A body that is not bytes is sent as JSON; `_` in a header's name is `-`."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    fields = {"Content_Type": "application/json", "Content_Length": len(body)} | headers
    lines = [f"{k.replace('_', '-')}: {v}\r\n" for k, v in fields.items() if v is not None]
    return f"HTTP/1.1 {status} Status\r\n{''.join(lines)}\r\n".encode("latin-1") + body


@dataclass
class Seen:
    """A request, and the means to answer it by hand."""

    method: str
    target: str
    headers: dict  # lower-case names
    body: bytes
    head: bytes
    at: float
    writer: asyncio.StreamWriter

    async def write(self, data, pause=0.0):
        self.writer.write(data)
        await self.writer.drain()
        await asyncio.sleep(pause)

    def close(self):
        self.writer.close()

    def reset(self):
        linger = struct.pack("ii", 1, 0)
        self.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        self.writer.transport.abort()


class RawServer:
    def __init__(self, handler):
        self.url = ""
        self.seen = []
        self.connections = 0
        self.in_flight = 0
        self.most_in_flight = 0
        self._handler = handler
        self._open = {}

    @property
    def count(self):
        return len(self.seen)

    def counts(self):
        return Counter(f"{seen.method} {seen.target}" for seen in self.seen)

    def die(self):
        """Stops listening and drops every connection. Call it from a handler."""
        self._server.close()
        for writer in self._open.values():
            writer.transport.abort()

    async def _start(self, host, tls):
        self._server = await asyncio.start_server(
            self._serve, host, 0, ssl=tls, backlog=1024, limit=2**22
        )
        port = self._server.sockets[0].getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"

    async def _stop(self):
        await asyncio.sleep(0.01)  # lets connections that were just accepted begin
        self.die()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.sleep(0)

    async def _serve(self, reader, writer):
        self.connections += 1
        self._open[id(writer)] = writer
        try:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                while not writer.is_closing():
                    await self._answer(await self._read(reader, writer))
        finally:
            del self._open[id(writer)]
            writer.close()

    async def _read(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        first, *lines = head.decode("latin-1").split("\r\n")[:-2]
        headers = {k.lower(): v.strip(" ") for k, _, v in (line.partition(":") for line in lines)}
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        method, target, _ = first.split(" ")
        return Seen(method, target, headers, body, head, time.monotonic(), writer)

    async def _answer(self, seen):
        self.seen.append(seen)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            answer = self._handler(seen)
            answer = await answer if asyncio.iscoroutine(answer) else answer
        finally:
            self.in_flight -= 1
        if answer:
            seen.writer.write(answer)


@contextmanager
def raw_server(handler=lambda seen: response(), *, host="127.0.0.1", tls=None):
    """`handler(seen)`, plain or async, returns the bytes to send, or None if it did the writing."""
    server, loop = RawServer(handler), asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(server._start(host, tls), loop).result()
        try:
            yield server
        finally:
            asyncio.run_coroutine_threadsafe(server._stop(), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def after(seconds, answer=None):
    """A handler that takes its time."""

    async def handler(seen):
        await asyncio.sleep(seconds)
        return answer or response()

    return handler


def by_path(**handlers):
    """Chooses a handler by the path's first segment. Any other path gets a 200."""
    return lambda seen: handlers.get(seen.target.split("/")[1], lambda _: response())(seen)
