"""Keeping and decompressing an answer's body, in bounded memory."""

from ...core.exchange import MAX_BODY_BYTES
from .codings import Decoded, codings, undo, unreadable

_ALWAYS_KEPT = 64 * 1024
_SHARED_BYTES = 2 * MAX_BODY_BYTES
_FRAMING_BYTES = 128 * 1024  # by which a compressed form may be longer than its content


class Room:
    """The memory that all the unfinished bodies of one process share."""

    def __init__(self) -> None:
        self.left = _SHARED_BYTES


class BodyBuffer:
    """Keeps the start of a body. The rest is counted and dropped."""

    heard, is_over = 0.0, False  # these move only in a stream

    def __init__(self, room: Room) -> None:
        self.size = 0
        self.cut = False
        self._room = room
        self._kept = bytearray()

    def add(self, data: bytes, now: float = 0.0) -> None:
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
    outermost = codings(encoding)[:1] in (("gzip",), ("x-gzip",))
    return outermost and int.from_bytes(body[-4:], "little") > MAX_BODY_BYTES


def decode(body: bytes, encoding: bytes, limit: int = MAX_BODY_BYTES) -> Decoded:
    """Up to `limit` bytes of the content, and whether there is more that was not read.

    Nothing is read of a body in an unknown coding. Raises GarbledError.
    """
    names = codings(encoding)
    if not body or not names:
        return body[:limit], len(body) > limit
    if unreadable(encoding):
        return b"", True
    cut = False
    for name in names[:-1]:
        body, more = undo(name, body, limit + _FRAMING_BYTES)
        cut |= more
        if not body:
            return b"", cut
    content, more = undo(names[-1], body, limit)
    return content, cut or more
