"""Keeping and decompressing an answer's body, in bounded memory."""

import zlib

from ...core.exchange import MAX_BODY_BYTES
from .head import GarbledError

_ALWAYS_KEPT = 64 * 1024
_SHARED_BYTES = 2 * MAX_BODY_BYTES


class Room:
    """The memory that all the unfinished bodies of one process share."""

    def __init__(self) -> None:
        self.left = _SHARED_BYTES


class BodyBuffer:
    """Keeps the start of a body. The rest is counted and dropped."""

    def __init__(self, room: Room) -> None:
        self.size = 0
        self.cut = False
        self._room = room
        self._kept = bytearray()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        if self.cut:
            return
        free = max(self._room.left, _ALWAYS_KEPT - len(self._kept), 0)
        wanted = data[: min(free, MAX_BODY_BYTES - len(self._kept))]
        self._kept += wanted
        self._room.left -= len(wanted)
        self.cut = len(wanted) < len(data)

    def take(self) -> bytes:
        body = bytes(self._kept)
        self.release()
        return body

    def release(self) -> None:
        self._room.left += len(self._kept)
        self._kept = bytearray()


def too_large(body: bytes, encoding: bytes) -> bool:
    """Whether gzip's trailer says that the content is over the limit. Inflating it takes long."""
    return b"gzip" in encoding.lower() and int.from_bytes(body[-4:], "little") > MAX_BODY_BYTES


def decode(body: bytes, encoding: bytes, limit: int = MAX_BODY_BYTES) -> tuple[bytes, bool]:
    """Up to `limit` bytes of the content, and whether there is more that was not read."""
    name = encoding.strip().lower()
    if not body or name in (b"", b"identity"):
        return body[:limit], len(body) > limit
    if name not in (b"gzip", b"x-gzip", b"deflate"):
        return b"", True
    # "deflate" should have a zlib header, but some servers send the bare stream.
    bare = name == b"deflate" and body[0] & 0x0F != zlib.DEFLATED
    inflater = zlib.decompressobj(-zlib.MAX_WBITS if bare else zlib.MAX_WBITS | 32)
    try:
        content = inflater.decompress(body, limit)
    except zlib.error as error:
        raise GarbledError(f"the body is not valid {name.decode()}: {error}") from error
    return content, not inflater.eof or bool(inflater.unused_data.strip())
