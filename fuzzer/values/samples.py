"""What real clients send for each meaning, with parts that Hypothesis fills in.

Dates are fixed, not counted from today, so that a seed gives the same cases on any day.
"""

import base64
import gzip
import io
import re
import tarfile
import zipfile
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from uuid import UUID

from hypothesis import strategies as st

from .hosts import HOST, MAIL_HOST
from .meanings import snake

_WORDS = (
    "amber anchor aspen basil birch canyon cedar clover comet coral delta ember falcon fjord gull "
    "harbor hazel indigo jasper juniper kestrel lagoon lantern maple meadow nectar olive orchard "
    "pebble quartz raven ridge saffron sierra spruce summit timber tulip velvet willow"
)
_FIRST = "Alice Bruno Carla David Elena Farid Grace Henry Irene Jonas Karen Lucas Maria Nadia"
_LAST = "Adams Baker Costa Duran Evans Fischer Garcia Hansen Ito Jensen Khan Lopez Meyer Novak"

# Templates in order of preference. The later ones suit stricter patterns and lengths.
TEXTS: Mapping[str, tuple[str, ...]] = {
    "": ("{word}{other}",),
    "slug": ("{word}-{other}", "{word}{n}"),
    "title": ("{Word} {other} notes",),
    "sentence": ("A short note about the {word} {other}.",),
    "username": ("{word}{n}",),
    "first-name": ("{First}",),
    "last-name": ("{Last}",),
    "full-name": ("{First} {Last}",),
    "email": (f"{{word}}{{n}}@{MAIL_HOST}", f"{{other}}@{MAIL_HOST}"),
    "password": ("Vq7!{Word}#{n}xZ", "Vq7@{n}xZ{Word}"),
    "url": (f"https://{HOST}/{{word}}", f"https://{{other}}.{HOST}/"),
    "host": (f"{{word}}.{HOST}",),
    "ipv4": ("192.0.2.{day}",),
    "ipv6": ("2001:db8::{n}",),
    "cidr": ("192.0.2.0/24", "198.51.100.0/24"),
    "mac": ("02:00:5e:10:00:{day}",),
    "uuid": ("{uuid}",),
    "date": ("{date}",),
    "date-time": ("{date}T{hour}:30:00Z", "{date}T{hour}:00:00.000Z"),
    "time": ("{hour}:{day}:00Z", "{hour}:{day}:00+00:00"),
    "http-date": ("Mon, 15 Jan 2024 10:{day}:00 GMT",),
    "duration": ("PT1H", "PT30M", "P1D"),
    "time-span": ("01:00:00", "00:30:00"),
    "timezone": ("UTC", "Europe/London", "America/New_York", "Asia/Tokyo"),
    "cron": ("0 9 * * *", "30 6 * * 1", "0 0 1 * *"),
    "rrule": ("FREQ=DAILY;INTERVAL=1", "FREQ=WEEKLY;BYDAY=MO"),
    "phone": ("+120255501{day}", "20255501{day}"),  # 555-01xx is set aside for fiction
    "country": ("US", "GB", "DE", "USA"),
    "currency": ("USD", "EUR", "GBP"),
    "language": ("en", "de", "fr"),
    "locale": ("en-US", "en-GB", "en_US", "en"),
    "color": ("#{hex:.6}", "blue", "{hex:.6}"),
    "media-type": ("application/json", "text/plain"),
    "charset": ("utf-8",),
    "method": ("GET", "POST"),
    "status-code": ("200", "201", "202"),
    "postcode": ("10{n}",),
    "city": ("London", "Berlin", "Toronto", "Lisbon"),
    "street": ("{day} {Word} Street",),
    "file-name": ("{word}{n}.txt",),
    "path": ("/{word}/{other}", "/{word}"),
    "version": ("1.0.0", "1.2.{day}", "1"),
    "base64": ("{base64}",),
    "binary": ("{Word} {other}, line {n}.\n",),
    "sha256": ("{hex}",),
    "sha1": ("{hex:.40}",),
    "md5": ("{hex:.32}",),
    "token": ("{hex:.32}",),
    "cursor": ("{base64}", "0"),
    "etag": ("*", '"{n}"'),
    "range": ("bytes=0-9", "bytes=0-"),
    "card": ("4242424242424242", "4111111111111111"),  # the payment networks' test numbers
    "iban": ("GB82WEST12345698765432",),
    "isbn": ("9780306406157",),
    "json": ("{{}}", '{{"{word}": "{other}"}}'),
    "regex": ("{word}", "^{word}.*$"),
    "direction": ("asc", "desc"),
    "field": ("id", "name"),
    "decimal": ("{day}.50", "{n}"),
    "digits": ("1", "{day}", "{n}"),
    "code": ("{WORD:.3}{n}",),
}
# Tried against a pattern before anything is drawn from the pattern itself.
LOOKS = (
    *("{word}", "{word}-{other}", "{word}_{other}", "{Word}", "{WORD}", "{WORD:.3}-{n}", "{n}"),
    *("{date}", "{date}T{hour}:30:00", "{hour}:{day}", "{hour}:{day}:00", "{uuid}"),
    *(TEXTS[meaning][0] for meaning in ("password", "email", "url", "host", "ipv4", "version")),
    f"https://{MAIL_HOST}",
    MAIL_HOST,
)

# A range is drawn from; a tuple is taken in order.
NUMBERS: Mapping[str, range | tuple[float, ...]] = {
    "": range(1, 6),
    "most": range(6, 11),
    "delay": (0,),
    "status-code": (200, 201, 202),
    "offset": (0, 1, 2),
    "first": (1, 2, 3),
    "limit": range(5, 21),
    "year": range(2020, 2025),
    "age": range(21, 66),
    "port": range(8000, 9000),
    "latitude": (51.5, 40.75, -33.75),
    "longitude": (-0.125, -74, 151.25),
    "timestamp": range(1_705_000_000, 1_706_000_000),
    "timeout": (2, 1),
    "seconds": (3600, 600, 1800),
    "money": range(5, 100),
    "share": (0.5, 0.25, 0.75),
    "pixels": (100, 64, 256),
}
FUTURE_TIMESTAMPS = range(2_033_000_000, 2_034_000_000)  # June 2034

_PERIODS = (
    (r"birth|^dob$|born", "birth"),
    (r"(^|_)(ends?|to|until|before|due|max|lte?|out|stop)(_|$)|expir|deadline|finish", "end"),
    (r"(^|_)(starts?|begin|in|next)(_|$)|schedul|depart|deliver|ship", "start"),
)
_MONTHS = {"birth": "1990-05", "start": "2034-05", "end": "2034-05", "past": "2024-01"}

# The smallest well-formed file of each common type: servers open what is uploaded to them.
# Binary content is held as Latin-1 text, one character a byte.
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


@lru_cache(maxsize=4096)
def period_of(name: str) -> str:
    return next((period for words, period in _PERIODS if re.search(words, snake(name))), "past")


def moment(name: str, day: int) -> dict[str, str]:
    """An end is a day after its start, both lie ahead, and everything else has happened."""
    period = period_of(name)
    is_end = period == "end"
    return {"date": f"{_MONTHS[period]}-{day + is_end}", "hour": "16" if is_end else "10"}


def parts() -> st.SearchStrategy[dict[str, str]]:
    """One value for each name that the templates use."""
    words = st.sampled_from(_WORDS.split())
    return st.builds(
        _parts,
        words,
        words,
        st.sampled_from(_FIRST.split()),
        st.sampled_from(_LAST.split()),
        st.integers(100, 999),
        st.binary(min_size=32, max_size=32),
    )


def _parts(word: str, other: str, first: str, last: str, n: int, noise: bytes) -> dict[str, str]:
    return {
        "word": word,
        "Word": word.title(),
        "WORD": word.upper(),
        "other": other,
        "First": first,
        "Last": last,
        "n": str(n),
        "day": str(10 + n % 19),
        "hex": noise.hex(),
        "uuid": str(UUID(bytes=noise[:16], version=4)),
        # Twelve letters need no padding, and read the same in both base64 alphabets.
        "base64": base64.b64encode((word + other * 2)[:12].encode()).decode(),
    }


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
    trailer = b"trailer\n<</Size 4/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % len(content)
    return content + table + trailer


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
