"""Values that schemas allow or never mention, and that parsers and databases choke on.

Each list starts with the likeliest to crash a server. None of them is an exploit: they hold syntax
that breaks a careless interpreter, never a command for one.
"""

import base64
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import product
from typing import TypeVar

from ...core.case import Spot
from ...core.operation import Json
from ...core.template import as_text
from ..values import type_of
from ..values.hosts import HOST, MAIL_HOST
from ..values.meanings import number_meaning, snake, text_meaning
from ..values.shapes import child, members
from .layout import Layout, name_at
from .order import by_cost
from .sites import Site

NUL = "a\x00b"  # PostgreSQL, file systems and C libraries refuse it
SURROGATE = "a\ud800b"  # JSON can spell it, and UTF-8 cannot
A = TypeVar("A")
B = TypeVar("B")

_MOST_IN_A_HEAD = 6000  # past about 8 KB, a proxy answers and the application sees nothing

_LONGEST_SECONDS = 2
_TOO_LARGE_TO_WAIT = 2**63


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _nested(depth: int) -> Json:
    return {"a": _nested(depth - 1)} if depth else 1


INTEGERS: tuple[Json, ...] = (
    *(2**63, -1, 0, 2**63 - 1, 2**31, -(2**63) - 1, 10**400, 2**31 - 1, -(2**31) - 1, -(2**63)),
    *(2**64, 253_402_300_800, 10**15, 65_536, 32_768, 256, 2**32, 1_000_000, 1e308, 0.5),
)
FLOATS: tuple[Json, ...] = (
    *(math.inf, 1e308, -1, math.nan, 0, 2**63, -1e308, 5e-324, 10**400, 1e15, -math.inf, 0.001),
    *(1e39, -0.0, 99_999_999_999.999),
)
TEXTS: tuple[Json, ...] = (
    *(SURROGATE, NUL, "", "x" * 300, "💥日本語", "'\"\\", " ", "9" * 30, "%s%n{0}{{%", "-1"),
    *("a\r\nb", "x" * 70_000, "([*?", "é", "0", "null", "²", "a.b.c", "[]", "{}", "a,,b", ":"),
    *("-", "*", "İßǆ", "NaN", "1e999", "a/b", "${", "<a", "\u202e\ufeff\uffff", "\x1b\x7f"),
    *("constructor", "__class__", "9" * 5000, "true", ".", "a=b&c", "@", "\\", "%", "_"),
)
ANY_TYPE: tuple[Json, ...] = (
    *(None, [], {}, "text", 1, [None], True, {"a": 1}, [[]], [{}], -1, "", 1.5, ["text"], 2**63),
    *(SURROGATE, math.nan, NUL, [1], False, {"a": None}, {"a": {"b": []}}, _nested(40)),
)
_MOMENTS = (
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "9999-12-31T23:59:59.999999Z"),
    *("0001-01-01T00:00:00Z", "2024-01-15T10:30:00", "0000-01-01T00:00:00Z"),
    *(
        "1969-12-31T23:59:59Z",
        "2016-12-31T23:59:60Z",
        "2038-01-19T03:14:08Z",
        "2024-02-30T00:00:00Z",
    ),
    *("2262-04-12T00:00:00Z", "+275760-09-13T00:00:01Z", "2024-01-15", "1e20", "-1"),
)
BY_MEANING: Mapping[str, tuple[Json, ...]] = {
    "date-time": _MOMENTS,
    "date": ("0001-01-01", "9999-12-31", "0000-00-00", "2023-02-29", "10000-01-01", *_MOMENTS[:2]),
    "time": ("24:00:00Z", "23:59:60Z", "10:30", "00:00:00+23:59"),
    "http-date": ("Fri, 31 Dec 99999 23:59:59 GMT", "Mon, 01 Jan 0001 00:00:00 +2359", "0"),
    "duration": ("P999999999D", "PT0S", "-P999999999D", "P9999999999999Y", "PT0.000001S", "P"),
    "timezone": ("Nowhere/None", "", "America", "+25:00", NUL, "/", "x" * 300),
    "cron": (
        "0 0 31 2 *",
        "*/0 * * * *",
        "60 25 32 13 8",
        "* * * * * * * *",
        "@never",
        "5-1 * * * *",
    ),
    "rrule": (
        "FREQ=NEVER",
        "FREQ=DAILY;COUNT=0",
        "FREQ=DAILY;UNTIL=0",
        "DTSTART:99991231T235959\nRRULE:FREQ=YEARLY",
    ),
    "uuid": ("00000000-0000-0000-0000-000000000000", "not-a-uuid", "f" * 32, "{" + "0" * 32 + "}"),
    "email": (f"{'x' * 300}@{MAIL_HOST}", f"é💥@{MAIL_HOST}", "@", f'"a b"@{MAIL_HOST}', "a@"),
    "url": (
        "http://[",
        f"http://{HOST}:99999999/",
        "//",
        f"https://{HOST}/%zz\x00",
        "x:",
        f"http://{'a' * 70}.{HOST}/",
        f"http://💥.{HOST}/\r\n",
    ),
    "host": (f"{'a' * 70}.{HOST}", f"a..{HOST}", f"xn--.{HOST}", f"{HOST}:x"),
    "ipv4": ("192.0.2.999", "192.0.2.1/99", "2001:db8::1", "192.0.2"),
    "cidr": ("192.0.2.1/24", "192.0.2.0/33", "192.0.2.0/-1"),
    "base64": ("/w==", "a", "====", "é", _base64(b"\x00"), _base64(b"{}")),
    # Page tokens are usually JSON in base64, and trusted once they decode.
    "cursor": (*map(_base64, (b"{}", b"[]", b"null", b"1", b"\xff", b'{"a":1}', b'""')), "a", "-1"),
    "etag": (f'"{"9" * 30}"', '"', '"é"', 'W/""', '"-1"', '"1", "2"', "*"),
    "range": (
        "bytes=9-1",
        f"bytes=0-{'9' * 30}",
        "bytes=-0",
        "bytes=a-b",
        "bytes=0-0,-1",
        "bytes=",
    ),
    "password": ("x" * 73, "é" * 40, NUL, SURROGATE),  # bcrypt stops at 72 bytes
    "regex": ("(", "[", "*", "\\", "a{99999999999}"),
    "json": ("{", "[]", "null", "1", '{"a":NaN}', "[" * 2000),
    "field": ("nonesuch", "-", "a.b.c", ",", "id,id", "-id.x", "id desc x", "__class__"),
    "decimal": ("NaN", "1e999999", "-0.001", "9" * 40, "1,5", "Infinity"),
    "digits": ("9" * 30, "-1", "0", "²", "1.5", str(2**63), str(2**31)),
    "status-code": ("0", "99", "1000", "200,x", "200:0", "-1", "200:x,201"),
    "file-name": ("x" * 300, NUL, ".", "a/b", "a\r\nb", "💥"),
    "path": ("/", "//", "/nonesuch", NUL, "x" * 300, "?", "/%zz", "/é"),
    "media-type": ("/", "a", "a/b;c", "text/plain; charset=nonesuch"),
    "charset": ("nonesuch", "hex", "utf-16"),
    "locale": ("xx-XX", "en_", "-", "x" * 40),
    "method": ("NONESUCH", "get", "HEAD", "OPTIONS"),
    "version": ("1", "1.0.0.0.0", f"{'9' * 30}.0.0", "v", "1.-1.0"),
    "binary": ("", "\x89PNG\r\n\x1a\n", "\xff\xfe\x00", "PK\x03\x04", "\x1f\x8b\x08", "%PDF-"),
}

# Keys that servers give a meaning to, even inside objects that they call free-form.
COMMON_KEYS = (
    *("id", "type", "name", "schema", "properties", "created", "updated_at", "metadata", "value"),
    *("items", "required", "version", "password", "default", "status", "tags", "data", "key"),
)
ODD_OBJECTS: tuple[Json, ...] = (
    *({"a": SURROGATE}, {"a": math.nan}, {"a": 2**64}, {NUL: NUL}, {SURROGATE: 1}, {"": ""}),
    *({"a": None}, {"$ref": "#/nonesuch"}, {"type": "nonesuch"}, {"a": [None]}, {"a.b": 1, "a": 1}),
    *({"a": {"a": {}}}, {"$a": 1}, {"a'\"": "'\""}, {"x" * 300: 1}, {"$ref": "#"}, {"$ref": 1}),
    *({"toString": 1, "hasOwnProperty": 1, "length": -1}, {"a": [SURROGATE]}, {"a": "{{"}),
    *({"properties": {"a": 1}}, _nested(40), {f"k{n}": n for n in range(1200)}),
)
UNASKED_BODIES: tuple[Json, ...] = ([], {"a": SURROGATE}, None, "text")
# Query keys that frameworks read on every list, documented or not.
COMMON_QUERY_KEYS = (
    "limit",
    "sort",
    "page",
    "offset",
    "fields",
    "id",
    "q",
    "filter",
    "format",
    "callback",
)
QUERY_VALUES: tuple[Json, ...] = (
    NUL,
    2**63,
    -1,
    "",
    "[1]",
    '{"a":1}',
    SURROGATE,
    "a.b",
    "null",
    ["a", "b"],
)

HEADERS: tuple[tuple[str, str], ...] = (
    ("Accept", "application/xml"),
    ("If-Match", f'"{"9" * 30}"'),
    ("Accept", "é/;q=x,,"),
    ("Range", "bytes=9-1"),
    ("If-None-Match", '"é'),
    ("Content-Type", "application/json; charset=nonesuch"),
    ("Content-Encoding", "gzip"),
    ("Accept-Language", "é;q=x,-"),
    ("If-Modified-Since", "Fri, 31 Dec 99999 23:59:59 GMT"),
    ("Cookie", 'a="; =; é=%ff; $b'),
    ("Origin", "http://["),
    ("X-Forwarded-For", "é, ,not-an-address"),
    ("Content-Type", "multipart/form-data"),
    ("Content-Type", ";/"),
    ("Accept", "text/html"),
    ("Accept-Encoding", ";q=x, *;q=0"),
    ("Range", f"bytes=0-{'9' * 30}"),
    ("If-None-Match", "*"),
    ("If-Unmodified-Since", "Mon, 01 Jan 0001 00:00:00 +2359"),
    ("User-Agent", "💥" + "x" * 600),
    ("Referer", "http://[é"),
    ("X-Forwarded-Host", f"{HOST}:x"),
    ("X-Forwarded-Proto", "é"),
    ("Forwarded", 'for=";;='),
    ("X-Request-Id", "é" * 300),
    ("Accept", ""),
    ("Accept-Charset", "nonesuch"),
    ("Cache-Control", f"max-age={'9' * 30}, =,"),
    ("Content-Range", "bytes 9-1/0"),
    ("Prefer", "=;,"),
)
# Sent for JSON bodies of PATCH requests: servers that take these types seldom document them.
PATCHES: tuple[tuple[str, Json], ...] = (
    ("application/json-patch+json", [{"op": "remove", "path": "/nonesuch/0"}]),
    ("application/json-patch+json", [{"op": "add", "path": "", "value": 1}]),
    ("application/json-patch+json", [{"op": "move", "path": 1}, None]),
    ("application/json-patch+json", {}),
    ("application/merge-patch+json", [None]),
)


def flavour(site: Site) -> str:
    """Sites of one flavour tend to share a crash, so the first of each is worth the most."""
    if members(site.shape) is not None:
        return "listed"
    if site.kind == "object" and not site.shape.get("properties"):
        return "free-form"
    meaning = text_meaning(site.shape, site.name) if site.kind == "string" else ""
    return meaning if meaning in BY_MEANING else site.kind


def for_site(layout: Layout, site: Site) -> Iterator[Json]:
    """Those of the site's own type come sooner, because they get past validation."""
    own = _of_its_type(layout, site)
    untyped = not type_of(site.shape)
    streams: list[tuple[float, Iterator[Json] | Sequence[Json]]] = [*own]
    if site.in_json:
        streams += [(1.6, [None]), (1 if untyped else 3.5, ANY_TYPE[1:])]
    else:
        streams.append(
            (2 if site.kind != "string" else 9, ("text", "", [site.value] * 2, {"a": 1}))
        )
        if site.kind != "string":
            streams.append((5, TEXTS))
    for value in by_cost(streams):
        if site.spot[0] == "body" or len(repr(value)) < _MOST_IN_A_HEAD:
            yield value


def _of_its_type(layout: Layout, site: Site) -> list[tuple[float, Iterator[Json] | Sequence[Json]]]:
    kind, value = flavour(site), site.value
    if kind in BY_MEANING:
        return [(1, BY_MEANING[kind]), (3 if "format" in site.shape else 1.2, TEXTS)]
    if kind == "listed":
        return [(1, (members(site.shape) or [])[:30]), (4, TEXTS[:4])]
    if isinstance(value, dict):
        cost = 1 if kind == "free-form" else 8
        extended = ({**value, **extra} for extra in ODD_OBJECTS)
        return [(2.5, [{}]), (cost, extended), (cost * 0.8, _with_known_keys(layout, site))]
    if isinstance(value, list):
        many = value[:1] * 1100  # past the 999 or 1,000 values that some databases bind
        return [(1, ([], value * 2, [None], many, [*value, None], [value]))]
    lists = {"string": TEXTS, "integer": INTEGERS, "number": FLOATS}
    return [(1, lists.get(kind, (True, False)))]


def _with_known_keys(layout: Layout, site: Site) -> Iterator[Json]:
    """Keys that the request's schema leaves out, but that the server is likely to read."""
    declared = site.shape.get("properties", {})
    keys = [
        key
        for key in dict.fromkeys([*answered_keys(layout, site.spot[1:]), *COMMON_KEYS])
        if key not in declared
    ]
    for value in ANY_TYPE[1:5]:
        yield {**dict.fromkeys(keys[1:], value), **site.value}
    for key, value in pairs(keys, ANY_TYPE):
        yield {**site.value, key: value}


def answered_keys(layout: Layout, keys: Sequence[str | int]) -> list[str]:
    """The fields that the operation's answers hold at the same place."""
    found: list[str] = []
    for status, response in layout.operation.responses.items():
        for schema in response.content.values() if status.startswith("2") else ():
            shape = layout.shapes.flat(schema)
            for key in keys:
                shape = layout.shapes.flat(child(shape, key))
            found += layout.shapes.flat(shape.get("items", shape)).get("properties", ())
    return list(dict.fromkeys(found))[:12]


def pairs(keys: Sequence[A], values: Sequence[B]) -> Iterator[tuple[A, B]]:
    """Every pair, the early keys with the early values first."""
    return by_cost((1 + at, product([key], values)) for at, key in enumerate(keys))


def would_stall(spot: Spot, value: Json) -> bool:
    """Whether it asks a server to wait for hours, which would hold one of its workers for good."""
    name = name_at(spot)
    # In a body, a duration or a timeout is something to store. In a URL, it is for this request.
    in_url = spot[0] != "body" and re.search(r"(^|_)(duration|timeout)(_|$)", snake(name))
    if not in_url and number_meaning(name) != "delay":
        return False
    if isinstance(value, list):
        return any(would_stall(spot, item) for item in value)
    try:
        return _LONGEST_SECONDS < Decimal(as_text(value)) < _TOO_LARGE_TO_WAIT
    except (ArithmeticError, ValueError, TypeError):
        return False
