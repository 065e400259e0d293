"""HdrHistogram's compressed V2 form, in base64, for values in microseconds.

The library that writes it has no wheels for Linux on ARM or for Intel Macs, so the tests alone use
it, to check this against.
"""

import base64
import struct
import zlib
from collections.abc import Iterable, Iterator

HALF_BITS = 10  # 1,024 buckets for each power of two: three significant digits

_COOKIE, _COMPRESSED_COOKIE = 0x1C849313, 0x1C849314
_WRAPPER = struct.Struct(">II")  # cookie, length
# Cookie, length, index offset, significant digits, lowest value, highest value, conversion ratio.
_HEADER = struct.Struct(">IIIIQQd")
_LONGEST = 1 << 20  # bytes, unpacked
_MOST_BUCKETS = 54 << HALF_BITS


def lowest(index: int) -> int:
    """The least value in a bucket."""
    shift = max(0, (index >> HALF_BITS) - 1)
    return (index - (shift << HALF_BITS)) << shift


def encode(buckets: Iterable[tuple[int, int]], highest: int) -> str:
    """From each bucket's index and count."""
    payload, following = bytearray(), 0
    for index, count in sorted(buckets):
        if empty := index - following:
            payload += _zigzag(-empty if empty > 1 else 0)
        payload += _zigzag(count)
        following = index + 1
    packed = zlib.compress(_HEADER.pack(_COOKIE, len(payload), 0, 3, 1, highest, 1.0) + payload)
    return base64.b64encode(_WRAPPER.pack(_COMPRESSED_COOKIE, len(packed)) + packed).decode()


def decode(text: str) -> dict[int, int]:
    """The counts, by bucket. Raises ValueError."""
    try:
        data = base64.b64decode(text, validate=True)
        plain = zlib.decompressobj().decompress(data[_WRAPPER.size :], _LONGEST)
        outer, _ = _WRAPPER.unpack_from(data)
        cookie, length, _, digits, least, _, _ = _HEADER.unpack_from(plain)
    except (zlib.error, struct.error) as error:
        raise ValueError("not an HdrHistogram") from error
    expected = (_COMPRESSED_COOKIE, _COOKIE, len(plain) - _HEADER.size, 3, 1)
    if (outer, cookie, length, digits, least) != expected:
        raise ValueError("not an HdrHistogram of three digits")
    counts, index = {}, 0
    for number in _numbers(plain[_HEADER.size :]):
        if number > 0:
            counts[index] = number
        index += -number if number < 0 else 1
    if index > _MOST_BUCKETS:
        raise ValueError("it has too many buckets")
    return counts


def _zigzag(number: int) -> bytes:
    """Seven bits to a byte, with the sign in the lowest."""
    rest, spelled = number << 1 ^ number >> 63, bytearray()
    while rest > 0x7F:
        spelled.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes([*spelled, rest])


def _numbers(payload: bytes) -> Iterator[int]:
    value = shift = 0
    for byte in payload:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield value >> 1 ^ -(value & 1)
            value = shift = 0
        elif shift > 49:
            raise ValueError("a count is too large")
