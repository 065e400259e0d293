"""A relay between the tool and the server. It changes no byte, and notes each answer."""

import asyncio
import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass

MOST_KEPT = 1 << 16  # bytes of a 500


@dataclass
class Exchange:
    method: str
    path: str
    status: int
    answer: str = ""  # of a 500 only: its head and body as they travelled, in Latin-1


class Tap:
    def __init__(self, server_port: int) -> None:
        self.seen: list[Exchange] = []
        self.used = asyncio.Event()  # set by the first request
        self._server_port = server_port

    async def open(self, port: int) -> asyncio.Server:
        self._listener = await asyncio.start_server(self._relay, "127.0.0.1", port, backlog=1024)
        return self._listener

    async def _relay(self, tool_in: asyncio.StreamReader, tool_out: asyncio.StreamWriter) -> None:
        try:
            server_in, server_out = await asyncio.open_connection("127.0.0.1", self._server_port)
        except OSError:  # the server has died, so the tool must meet refusals too
            self._listener.close()
            tool_out.close()
            return
        # Neither tool pipelines, so a request line starts a chunk, and so does its status line.
        waiting: tuple[str, str] | None = None
        last: Exchange | None = None

        def on_request(chunk: bytes) -> None:
            nonlocal waiting
            if not waiting and (line := re.match(rb"([A-Z]+) (/[^ ?]*)", chunk)):
                waiting = line[1].decode(), line[2].decode("latin-1")
                self.used.set()

        def on_response(chunk: bytes) -> None:
            nonlocal waiting, last
            if waiting and (line := re.match(rb"HTTP/1\.\d ([2-9]\d\d)", chunk)):
                last = Exchange(*waiting, int(line[1]))
                self.seen.append(last)
                waiting = None
            if last and last.status == 500 and len(last.answer) < MOST_KEPT:
                last.answer += chunk.decode("latin-1")

        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(
                _pump(tool_in, server_out, on_request), _pump(server_in, tool_out, on_response)
            )


async def _pump(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, observe: Callable[[bytes], None]
) -> None:
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while chunk := await reader.read(1 << 16):
            observe(chunk)
            writer.write(chunk)
            await writer.drain()
