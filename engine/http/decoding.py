"""Decodes the answers that an httpx client gets. Its own decoders set no bound on their output."""

from collections.abc import AsyncIterator

import httpx

from .body import decode
from .codings import unreadable
from .garbled import GarbledError

_MOST_BYTES = 100 * 1024 * 1024  # more than any caller takes, so that each meets its own limit
_PIECE = 1024 * 1024


class DecodingTransport(httpx.AsyncBaseTransport):
    def __init__(self, inner: httpx.AsyncBaseTransport) -> None:
        self._inner = inner

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        coded = await self._inner.handle_async_request(request)
        if "content-encoding" not in coded.headers:
            return coded
        fields = [field for field in coded.headers.raw if field[0].lower() != b"content-encoding"]
        return httpx.Response(
            coded.status_code, headers=fields, stream=_Content(coded), extensions=coded.extensions
        )

    async def aclose(self) -> None:
        await self._inner.aclose()


class _Content(httpx.AsyncByteStream):
    def __init__(self, coded: httpx.Response) -> None:
        self._coded = coded

    async def __aiter__(self) -> AsyncIterator[bytes]:
        body = bytearray()
        async for data in self._coded.aiter_raw():
            body += data
            if len(body) > _MOST_BYTES:
                break
        content = self._decoded(bytes(body))
        for start in range(0, len(content), _PIECE):
            yield content[start : start + _PIECE]

    async def aclose(self) -> None:
        await self._coded.aclose()

    def _decoded(self, body: bytes) -> bytes:
        encoding = self._coded.headers["content-encoding"].encode("latin-1", "replace")
        if why := unreadable(encoding):
            if self._coded.is_success and not _is_text(body):
                raise httpx.DecodingError(why)
            return body  # the header was a mistake, or only the status matters
        try:
            return decode(body, encoding, _MOST_BYTES)[0]
        except GarbledError as error:
            raise httpx.DecodingError(str(error)) from error


def _is_text(body: bytes) -> bool:
    try:
        return "\0" not in body.decode()
    except UnicodeDecodeError:
        return False
