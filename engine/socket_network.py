"""Opens the fast path's connections."""

import asyncio
import socket
from collections.abc import Coroutine
from typing import Any

from ..core.target import Target
from .channel import Channel, Listener, Network, clock
from .connection import Connection, TlsConnection
from .socket_channel import SocketChannel
from .tls import tls_context

_READ_BYTES = 256 * 1024
_NEXT_ADDRESS_AFTER = 2.0  # seconds
_SLOW_CONNECT = 0.9  # a lost SYN is sent again after a second


class SocketNetwork(Network):
    name = "HTTP/1.1"
    pack = bytes

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.kept_after = {0}  # statuses after which a connection was seen to serve again
        self.closed_after: set[int] = set()
        self._loop = asyncio.get_running_loop()
        self._context = tls_context(target.transport) if target.secure else None
        self._buffer = memoryview(bytearray(_READ_BYTES if target.secure else 0))
        self._host, self._port = target.host, target.port
        self._addresses: list[str] = []
        self._resolving = asyncio.Lock()
        self._channels: list[Channel] = []
        self._tasks: set[asyncio.Task[None]] = set()

    def channel(self, listener: Listener) -> Channel:
        self._channels.append(SocketChannel(self, listener))
        return self._channels[-1]

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def dial(self) -> Connection:
        """Raises OSError."""
        began = clock()
        *others, last = await self._resolve()
        for address in others:
            try:
                async with asyncio.timeout(_NEXT_ADDRESS_AFTER):
                    return await self._dial(address, began)
            except OSError:
                continue
        return await self._dial(last, began)

    async def aclose(self) -> None:
        for channel in self._channels:
            channel.abandon()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.sleep(0)  # transports close their sockets on the loop's next turn

    async def _resolve(self) -> list[str]:
        """Once for the whole run, so that no look-up is timed."""
        async with self._resolving:
            if not self._addresses:
                found = await self._loop.getaddrinfo(
                    self._host, self._port, type=socket.SOCK_STREAM
                )
                self._addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        return self._addresses

    def _new_connection(self) -> Connection:
        return TlsConnection(self._buffer) if self._context else Connection()

    async def _dial(self, address: str, began: float) -> Connection:
        _, connection = await self._loop.create_connection(
            self._new_connection,
            address,
            self._port,
            ssl=self._context,
            server_hostname=self._host if self._context else None,
        )
        if connection.closed:
            connection.transport.abort()
            raise ConnectionResetError("the server closed it, or spoke, before any request")
        # `localhost` is often ::1 first, where the server may not listen.
        self._addresses.sort(key=lambda other: other != address)
        self.slow_connects += clock() - began > _SLOW_CONNECT
        return connection
