"""TLS between a plain socket and a protocol, to which it is the transport.

The event loop's own layer does the same, with flow control and an orderly shutdown that no channel
uses, and makes a whole request about 7% dearer.
"""

import asyncio
import ssl
from typing import cast

_RECORD = 16 * 1024


class TlsLayer(asyncio.Protocol, asyncio.Transport):
    def __init__(self, inner: asyncio.Protocol, context: ssl.SSLContext, host: str) -> None:
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        super().__init__({"ssl_object": self._tls})
        self._inner = inner
        self._shaken = asyncio.get_running_loop().create_future()
        self._is_open = False

    async def handshake(self) -> None:
        """Raises OSError."""
        try:
            await self._shaken
        except BaseException:
            self.abort()
            raise

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        self._shake()

    def data_received(self, data: bytes) -> None:
        incoming, tls, plain = self._incoming, self._tls, []
        incoming.write(data)
        if not self._is_open and not self._shake():
            return
        failure, has_ended = None, False
        try:
            while incoming.pending and not has_ended:  # an exception for want of data is slow
                plain.append(tls.read(_RECORD))
                has_ended = not plain[-1]
        except ssl.SSLWantReadError:
            self._flush()  # the peer may have asked for new keys
        except ssl.SSLError as error:
            failure, has_ended = None if isinstance(error, ssl.SSLZeroReturnError) else error, True
        if content := b"".join(plain):
            self._inner.data_received(content)
        if has_ended:
            self.connection_lost(failure)
            self.abort()

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._is_open:
            self._is_open = False
            self._inner.connection_lost(exc)
        elif not self._shaken.done():
            self._shaken.set_exception(exc or ConnectionResetError("closed in the TLS handshake"))

    def write(self, data: bytes | bytearray | memoryview) -> None:
        try:
            written = self._tls.write(data)
            while written < len(data):
                written += self._tls.write(memoryview(data)[written:])
        except ssl.SSLError:
            self.abort()
        else:
            self._socket.write(self._outgoing.read())

    def abort(self) -> None:
        self._socket.abort()

    def get_write_buffer_size(self) -> int:
        return self._socket.get_write_buffer_size()

    def _shake(self) -> bool:
        """Goes on with the handshake. Returns whether that has just ended well."""
        if self._shaken.done():
            return False
        try:
            self._tls.do_handshake()
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError as error:
            self._shaken.set_exception(error)
        else:
            self._is_open = True
            self._shaken.set_result(None)
        self._flush()
        if self._is_open:
            self._inner.connection_made(self)
        return self._is_open

    def _flush(self) -> None:
        if self._outgoing.pending and not self._socket.is_closing():
            self._socket.write(self._outgoing.read())
