"""Content codings. Whatever a body would grow to, little more than a limit of it is ever made."""

import sys
import zlib
from collections.abc import Callable
from functools import lru_cache, partial

import brotli

from .garbled import GarbledError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MOST_STACKED = 4
_MOST_FRAMES = 256  # each one costs a copy of all that follows it
_BROTLI_STEP = 256 * 1024  # its buffer may grow to twice what is asked for
_NO_CODING = ("", "identity", "none", "utf-8", "utf8")  # servers put a charset here by mistake

Decoded = tuple[bytes, bool]  # the start of the content, and whether there is more


@lru_cache(maxsize=64)
def codings(encoding: bytes) -> tuple[str, ...]:
    """The names in a Content-Encoding, in the order in which they are undone."""
    names = (name.strip() for name in encoding.decode("latin-1").lower().split(","))
    return tuple(name for name in names if name not in _NO_CODING)[::-1]


@lru_cache(maxsize=64)
def unreadable(encoding: bytes) -> str:
    """Why a body with this Content-Encoding cannot be read. Empty if it can."""
    names = codings(encoding)
    if len(names) > _MOST_STACKED:
        return f"its Content-Encoding stacks {len(names)} codings, and Rubric reads {_MOST_STACKED}"
    for name in names:
        if name not in _DECODERS:
            known = "gzip, deflate, br and zstd"
            return f"its Content-Encoding is {name[:40]!a}, and Rubric reads only {known}"
    return ""


def undo(name: str, body: bytes, limit: int) -> Decoded:
    """Raises GarbledError. A body that ends early is no error: there is more of it."""
    try:
        return _DECODERS[name](body, limit)
    except (zlib.error, brotli.error, zstd.ZstdError) as error:
        raise GarbledError(f"the body is not valid {name}: {error}") from error


def _inflate(window: int, body: bytes, limit: int) -> Decoded:
    inflater = zlib.decompressobj(window)
    content = inflater.decompress(body, limit)
    return content, not inflater.eof or bool(inflater.unused_data.strip())


_gzip = partial(_inflate, zlib.MAX_WBITS | 32)


def _deflate(body: bytes, limit: int) -> Decoded:
    """It should have a zlib header, but some servers send the bare stream."""
    if body[0] & 0x0F == zlib.DEFLATED:
        return _gzip(body, limit)
    return _inflate(-zlib.MAX_WBITS, body, limit)


def _brotli(body: bytes, limit: int) -> Decoded:
    """Fed a little at a time: it fills a window of up to 16 MB before it looks at any limit."""
    decoder, pieces, left = brotli.Decompressor(), [], limit
    step = max(limit // 8, 1)
    for start in range(0, len(body), step):
        data = body[start : start + step]
        while piece := decoder.process(data, output_buffer_limit=min(left + 1, _BROTLI_STEP)):
            pieces.append(piece[:left])
            data, left = b"", left - len(piece)
            if left < 0:
                del decoder  # frees the window before the pieces are copied
                return b"".join(pieces), True
    return b"".join(pieces), not decoder.is_finished()


def _zstd(body: bytes, limit: int) -> Decoded:
    pieces = []
    for _ in range(_MOST_FRAMES):
        decoder = zstd.ZstdDecompressor()
        pieces.append(decoder.decompress(body, limit))
        body, limit = decoder.unused_data, limit - len(pieces[-1])
        if not body:
            break
    return b"".join(pieces), bool(body) or not decoder.eof


_DECODERS: dict[str, Callable[[bytes, int], Decoded]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
