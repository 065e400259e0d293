"""Values that a schema should allow, at its limits. The validator has the last word."""

import json
from collections.abc import Iterator
from typing import TypeAlias

from ...core.case import ABSENT
from ...core.operation import Json
from ...core.text import counted
from ..values.hosts import HOST, MAIL_HOST, reserve
from ..values.maker import MAX_ITEMS
from ..values.numbers import NumberRange
from ..values.patterns import resize
from ..values.scalars import rotated
from ..values.shapes import NOTHING, child, members
from .layout import Layout
from .sites import Site

# The rest of a sentence that starts with the spot's name, and the new value. ABSENT removes it.
Change: TypeAlias = tuple[str, Json]

UNKNOWN_FIELD = "unexpected_field"
_LONG_TEXT, _LONG_LIST = 5000, 100
# Each keeps its point when it is cut to a short maxLength.
_TEXTS: list[Change] = [
    ("holds text beyond ASCII", "ë🎉山田 مرحبا Zoë"),
    ("holds quotes and other punctuation", "'\"&\" O'Brien <b> 100% #1; a+b=c?"),
    ("is only spaces", "   "),
    ("spans two lines", "a\nsecond line"),
]
_BY_FORMAT = {
    "date": ("9999-12-31", "0001-01-01", "2024-02-29", "1969-12-31"),
    "date-time": (
        *("9999-12-31T23:59:59Z", "0001-01-01T00:00:00Z", "2024-02-29T12:00:00.123456789+14:00"),
        "1969-12-31T23:59:59-12:00",
    ),
    "time": ("00:00:00Z", "23:59:59.999999-12:00"),
    "duration": ("PT0S", "P9999Y"),
    "email": (f"first.o'last+tag@sub.{MAIL_HOST}", f"{'a' * 64}@{MAIL_HOST}"),
    "uri": (f"https://user@{HOST}:65535/a%20b;c?d=e&f#g", "urn:example:a", "http://[2001:db8::1]/"),
    "uuid": ("00000000-0000-0000-0000-000000000000", "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF"),
    "hostname": (f"{'a' * 63}.{HOST}",),
    "ipv4": ("192.0.2.0", "192.0.2.255"),
    "ipv6": ("2001:db8::", "2001:0db8:ffff:ffff:ffff:ffff:ffff:ffff"),
    "byte": ("", "AA==", "+/+/"),
}
_FREE_FORMATS = (None, "password", "binary", "text", "string", "markdown", "html")
# By type: the keywords for the least and the greatest size, and what is counted.
SIZES = {
    "string": ("minLength", "maxLength", "character"),
    "array": ("minItems", "maxItems", "item"),
    "object": ("minProperties", "maxProperties", "field"),
}


def shown(value: Json) -> str:
    """A value in a sentence: short, and in ASCII."""
    text = json.dumps(value)
    if len(text) <= 60:
        return text
    size = len(value) if isinstance(value, str | list) else len(text)
    return f"{text[:24]}... ({counted(size, 'item' if isinstance(value, list) else 'character')})"


def edges(layout: Layout, site: Site, turn: int) -> Iterator[Change]:
    """Stated bounds first. `turn` varies the order from site to site, for a wider spread."""
    listed = members(site.shape)
    if site.form:
        yield "takes another of its forms", site.value
    if listed is not None:
        yield from ((f"is {shown(it)}, one of its listed values", it) for it in reversed(listed))
    elif site.kind == "boolean":
        yield from ((f"is {shown(it)}", it) for it in (not site.value, bool(site.value)))
    elif site.kind in ("integer", "number"):
        yield from _numbers(site, turn)
    elif site.kind in SIZES:
        yield from _sizes(layout, site, turn)
        yield from _contents(layout, site, turn)
    if site.in_json:
        yield "is null", None
    if not site.added and site.spot[0] != "path":
        yield "is left out", ABSENT


def _numbers(site: Site, turn: int) -> Iterator[Change]:
    span = NumberRange.of(site.shape)
    for side, word in rotated([(1, "greatest"), (-1, "least")], turn):
        if (end := span.end(side)) is not None:
            yield f"is {end}, its {word} allowed value", end
    extremes: list[int | float] = [2**63, 0, -1, 2**31, -(2**63) - 1, 2**53 + 1]
    if site.kind == "number":
        extremes += [1.7976931348623157e308, 5e-324, 0.1 + 0.2]
    for number in rotated(extremes, turn % 3):
        yield f"is {number}", number


def _sizes(layout: Layout, site: Site, turn: int) -> Iterator[Change]:
    least, most, noun = SIZES[site.kind]
    for keyword, word in rotated([(most, "most"), (least, "fewest")], turn):
        size = site.shape.get(keyword)
        if size is not None and (value := sized(layout, site, int(size))) is not ABSENT:
            yield f"has {counted(int(size), noun)}, the {word} allowed", value


def _contents(layout: Layout, site: Site, turn: int) -> Iterator[Change]:
    if site.kind == "string" and site.shape.get("format") not in _FREE_FORMATS:
        for text in rotated([*_BY_FORMAT.get(site.shape["format"], ())], turn):
            yield f"is {shown(text)}", text
        return
    noun = SIZES[site.kind][2]
    changes: list[Change] = [("is empty", {"string": "", "array": [], "object": {}}[site.kind])]
    if site.kind == "string":
        least, most = (int(site.shape.get(key, 0)) for key in SIZES["string"][:2])
        texts = [
            (words, text.ljust(min(least, _LONG_TEXT), text[0])[: most or None])
            for words, text in _TEXTS
        ]
        yield from rotated([*changes, *texts[:2]], turn if site.added else 0)
        changes = texts[2:]
    yield from changes
    size = {"string": _LONG_TEXT, "array": _LONG_LIST}.get(site.kind)
    if size and size < site.shape.get(SIZES[site.kind][1], size + 1):
        size = size if site.spot[0] == "body" else size // 5  # servers cap a request's head
        if (value := sized(layout, site, size)) is not ABSENT:
            yield f"has {counted(size, noun)}", value
    if isinstance(site.value, list) and site.value:
        yield "holds the same item twice", [*site.value, site.value[-1]]
    if isinstance(site.value, dict):
        if site.shape.get("properties"):
            yield "has every optional field", {**_full(layout, site), **site.value}
        if site.in_json:
            yield "has a field that the schema does not list", {**site.value, UNKNOWN_FIELD: "x"}


def _full(layout: Layout, site: Site) -> dict[str, Json]:
    value = layout.make(site.shape, site.spot, full=True)
    return value if isinstance(value, dict) else {}


def sized(layout: Layout, site: Site, size: int) -> Json:
    """ABSENT when no such value is found."""
    if size < 0:
        return ABSENT
    if isinstance(site.value, str):
        # Cut or repeated, a host name could become a real one.
        text = resize(site.value, size, layout.values.scalars.fitter(site.shape))
        return ABSENT if text is None or reserve(text) != text else text
    if size > MAX_ITEMS:
        return ABSENT
    if isinstance(site.value, list):
        return _list(layout, site, size)
    return _object(layout, site, size) if isinstance(site.value, dict) else ABSENT


def _list(layout: Layout, site: Site, size: int) -> Json:
    items, distinct = site.value[:size], site.shape.get("uniqueItems")
    prefix = len(site.shape.get("prefixItems", ()))
    for variant in range(size + 12):
        if len(items) == size:
            break
        if len(items) > prefix and not distinct:
            return items + items[-1:] * (size - len(items))
        schema = child(site.shape, len(items))
        item = layout.make(schema, site.spot, variant) if variant < 12 else _next(items, variant)
        if layout.shapes.accepts(schema, item) and not (distinct and item in items):
            items.append(item)
    return items if len(items) == size else ABSENT


def _next(items: list[Json], serial: int) -> Json:
    """One more distinct item, after the pools of plausible ones have run out."""
    last = items[-1] if items else None
    if isinstance(last, str) and last:
        return f"{serial:x}{last[len(f'{serial:x}') :]}"
    return max(it for it in items if type(it) is int) + 1 if type(last) is int else last


def _object(layout: Layout, site: Site, size: int) -> Json:
    required = site.shape.get("required", ())
    keys = sorted(site.value, key=lambda key: key not in required)[:size]
    fields = {key: site.value[key] for key in keys}
    undeclared = (layout.values.new_key(site.shape, at) for at in range(size + 3))
    for key in (*site.shape.get("properties", ()), *undeclared):
        schema = child(site.shape, key)
        if len(fields) < size and key not in fields and layout.shapes.flat(schema) is not NOTHING:
            fields[key] = layout.make(schema, (*site.spot, key))
    return fields if len(fields) == size else ABSENT
