"""The smallest well-formed file of each common type: servers open what is uploaded to them.

Binary content is held as Latin-1 text, one character a byte.
"""

import gzip
import io
import re
import tarfile
import zipfile
from collections.abc import Callable
from functools import cache

_NAME, _TEXT = "note.txt", b"A short note.\n"
_PICTURE = re.compile("image|photo|avatar|picture|icon|logo|thumbnail")
# Each picture is one pixel.
_PNG = (
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000b49444154789c6360000200000500017a5eab3f0000000049454e44ae426082"
)
_GIF = "47494638396101000100800000000000ffffff2c00000000010001000002024401003b"
_JPEG = (
    "ffd8ffe000104a46494600010100000100010000"
    f"ffdb004300{'01' * 64}ffc0000b080001000101011100"
    f"ffc400140001{'00' * 16}ffc400141001{'00' * 16}ffda0008010100003f003fffd9"
)


def _pdf() -> bytes:
    objects = (
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 72 72]/Resources<<>>>>",
    )
    content, table = b"%PDF-1.4\n", b"xref\n0 4\n0000000000 65535 f \n"
    for number, text in enumerate(objects, start=1):
        table += b"%010d 00000 n \n" % len(content)
        content += b"%d 0 obj\n%s\nendobj\n" % (number, text)
    return (
        content
        + table
        + b"trailer\n<</Size 4/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % len(content)
    )


def _zip() -> bytes:
    buffer, entry = io.BytesIO(), zipfile.ZipInfo(_NAME)
    entry.create_system = 3  # or the bytes would depend on the machine
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(entry, _TEXT)
    return buffer.getvalue()


def _tar() -> bytes:
    entry = tarfile.TarInfo(_NAME)
    entry.size = len(_TEXT)
    return entry.tobuf() + _TEXT.ljust(3 * tarfile.BLOCKSIZE, b"\0")


# By a pattern that is searched in the media type. The first match wins.
_FILES: dict[str, Callable[[], bytes]] = {
    "image/jpe?g": lambda: bytes.fromhex(_JPEG),
    "image/gif": lambda: bytes.fromhex(_GIF),
    "image/svg": lambda: b'<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>',
    "image/": lambda: bytes.fromhex(_PNG),
    "/pdf": _pdf,
    "[/-]gzip": lambda: gzip.compress(_tar(), compresslevel=0, mtime=0),
    "[/+-]zip": _zip,
    "[/-]tar": _tar,
    "/csv": lambda: b"id,name\r\n1,amber\r\n",
    "[/+]json": lambda: b'{"name":"amber"}',
    "[/+]xml": lambda: b"<note>A short note.</note>",
}


@cache
def upload(media_type: str, name: str = "") -> str | None:
    """A file of that type, or a picture if the field's name asks for one. None if any will do."""
    wanted = media_type.lower()
    if _PICTURE.search(name.lower()):
        wanted += " image/"
    make = next((make for form, make in _FILES.items() if re.search(form, wanted)), None)
    return make().decode("latin-1") if make else None
