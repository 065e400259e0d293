"""Values that each break one constraint of a schema. The validator has the last word."""

from collections.abc import Callable, Iterator
from functools import partial

from ...core.case import ABSENT
from ...core.operation import Json
from ...core.schema import INTEGER_FORMATS
from ...core.text import counted
from ..values import json_type
from ..values.hosts import reserve
from ..values.merge import clauses
from ..values.numbers import NumberRange
from ..values.patterns import MAX_LENGTH
from ..values.scalars import rotated
from ..values.shapes import NOTHING, child, matches, members
from .edges import SIZES, UNKNOWN_FIELD, Change, shown, sized
from .layout import Layout
from .sites import Site

# Wrong beyond dispute: validators differ about near misses.
_BAD_FORMATS = {
    **dict.fromkeys(("email", "idn-email"), "not an address"),
    **dict.fromkeys(("uri", "iri", "uri-reference"), "not a URI"),
    **dict.fromkeys(("hostname", "idn-hostname"), "-not a host-"),
    "date": "2024-13-45",
    "date-time": "2024-13-45T25:61:00Z",
    "time": "25:61:00Z",
    "duration": "a while",
    "uuid": "not-a-uuid",
    "ipv4": "192.0.2.256",
    "ipv6": "2001:db8::g",
    "byte": "not base64!",
    "regex": "(",
    "json-pointer": "no-slash",
}
_OF_TYPE: dict[str, Json] = {
    "string": "text",
    "integer": 12345,
    "boolean": True,
    "array": ["text"],
    "object": {"a": 1},
}
_A = {"integer": "an integer", "array": "a list", "object": "an object", "null": "null"}


def faults(layout: Layout, site: Site, turn: int) -> Iterator[Change]:
    """Stated constraints first. `turn` varies the order from site to site."""
    checks: list[Callable[[Layout, Site], Iterator[Change]]] = [_missing, _listed]
    if members(site.shape) is None:
        checks += [_numbers, _sizes, _texts, _lists, _objects]
    for check in (*rotated(checks, turn), _excluded):
        yield from check(layout, site)
    general = list(_types(layout, site, turn))
    if site.in_json:
        general.append(("is null, which is not allowed", None))
    yield from rotated(general, -1 if turn % 3 == 2 else 0)


def _missing(layout: Layout, site: Site) -> Iterator[Change]:
    if site.spot[0] != "path" and isinstance(site.spot[-1], str):
        if layout.required(site.inputs, site.spot):
            yield "is required, and missing", ABSENT
        elif not site.added:
            yield "is missing, though the other fields call for it", ABSENT


def _listed(layout: Layout, site: Site) -> Iterator[Change]:
    listed = members(site.shape)
    if not listed:
        return
    numbers = [it for it in listed if type(it) in (int, float)]
    others: list[Json] = [max(numbers) + 1] if numbers else []
    if isinstance(site.value, bool):
        others.append(not site.value)
    elif isinstance(site.value, str):
        others.append("unlisted")
    yield from ((f"is {shown(it)}, not one of its listed values", it) for it in others)


def _numbers(layout: Layout, site: Site) -> Iterator[Change]:
    if site.kind not in ("integer", "number"):
        return
    span = NumberRange.of(site.shape)
    for side, word, keyword in ((-1, "below", "Minimum"), (1, "above", "Maximum")):
        past = site.shape.get(f"exclusive{keyword}")
        if past is not None:
            yield f"is {past}, its exclusive {keyword.lower()}", past
        elif (past := span.past(side)) is not None:
            by_format = span.end(side) in INTEGER_FORMATS.get(site.shape.get("format", ""), ())
            limit = (
                f"the range of {site.shape['format']}" if by_format else f"its {keyword.lower()}"
            )
            yield f"is {past}, {word} {limit}", past
    if type(site.value) not in (int, float) or abs(site.value) > 2**50:
        return
    inward = -1 if site.value == span.end(1) else 1
    if step := site.shape.get("multipleOf"):
        off = site.value + inward * (1 if site.kind == "integer" else step / 2)
        yield f"is {off}, not a multiple of {step}", off
    if site.kind == "integer":
        yield f"is {site.value + inward / 2}, not a whole number", site.value + inward / 2


def _sizes(layout: Layout, site: Site) -> Iterator[Change]:
    if site.kind not in SIZES:
        return
    least, most, noun = SIZES[site.kind]
    for keyword, step, word in ((most, 1, "more"), (least, -1, "fewer")):
        if keyword in site.shape and 0 <= (size := int(site.shape[keyword]) + step) <= MAX_LENGTH:
            value = sized(layout, site, size)
            if value is ABSENT and site.kind == "string":
                value = "a" * size  # no text of that length fits the pattern or the format
            if value is not ABSENT:
                yield f"has {counted(size, noun)}, one {word} than allowed", value


def _texts(layout: Layout, site: Site) -> Iterator[Change]:
    text = site.value
    if not isinstance(text, str):
        return
    if bad := _BAD_FORMATS.get(site.shape.get("format", "")):
        yield f"is {shown(bad)}, not a valid {site.shape['format']}", bad
    for clause in clauses(site.shape, "pattern"):
        size = len(text)
        tries = (f"!{text[1:]}", "!" * size, "a" * size, "0" * size, "a b", "")
        for other in tries:
            if not matches(clause["pattern"], other) and reserve(other) == other:
                yield f"is {shown(other)}, which does not match its pattern", other
                break


def _excluded(layout: Layout, site: Site) -> Iterator[Change]:
    for clause in clauses(site.shape, "not"):
        banned = layout.shapes.remember("banned", clause, partial(_banned, site, clause))
        value = layout.make(banned, site.spot)
        if isinstance(value, dict) and isinstance(site.value, dict):
            value = {**site.value, **value}
        if layout.shapes.accepts(clause["not"], value):
            yield "is something that its schema rules out", value


def _banned(site: Site, clause: dict[str, Json]) -> dict[str, Json]:
    kept = {key: site.shape[key] for key in ("type", "properties") if key in site.shape}
    return {"allOf": [clause["not"], kept]}


def _types(layout: Layout, site: Site, turn: int) -> Iterator[Change]:
    """As text, anything is a string, and lists and objects have no one spelling."""
    wrong = rotated([*_OF_TYPE.values()], turn) if site.in_json else ["text"]
    own = ("number", "integer") if site.kind == "number" else (site.kind,)
    wrong = [it for it in wrong if json_type(it) not in own]
    wrong = [it for it in wrong if not layout.shapes.accepts(site.schema, it)]
    for value in wrong[:2]:
        actual, wanted = (_A.get(kind, f"a {kind}") for kind in (json_type(value), site.kind))
        yield f"is {actual}, not {wanted}", value


def _lists(layout: Layout, site: Site) -> Iterator[Change]:
    items, shape = site.value, site.shape
    if not isinstance(items, list):
        return
    if shape.get("uniqueItems") and items:
        room = len(items) < shape.get("maxItems", len(items) + 1)
        yield "holds the same item twice", [*(items if room else items[:-1]), items[0]]
    if "prefixItems" in shape and layout.shapes.flat(child(shape, len(items))) is NOTHING:
        yield "has an item past the end of its tuple", [*items, "text"]
    for clause in clauses(shape, "contains"):
        wanted = [it for it in items if layout.shapes.accepts(clause["contains"], it)]
        rest = [it for it in items if it not in wanted]
        too_few = wanted[1:][: clause.get("minContains", 1) - 1]
        yield "has too few of the items that it must contain", rest + too_few
        if "maxContains" in clause and clause["maxContains"] < 100:
            too_many = wanted[:1] * (clause["maxContains"] + 1)
            yield "has too many of one kind of item", rest + too_many


def _objects(layout: Layout, site: Site) -> Iterator[Change]:
    fields, shape = site.value, site.shape
    if not isinstance(fields, dict):
        return
    if layout.shapes.flat(child(shape, UNKNOWN_FIELD)) is NOTHING:
        yield "has a field that is not allowed", {**fields, UNKNOWN_FIELD: "x"}
    for cause, partners in shape.get("dependentRequired", {}).items():
        whole = {
            key: layout.make(child(shape, key), (*site.spot, key)) for key in (cause, *partners)
        }
        for partner in partners:
            rest = {key: it for key, it in (whole | fields).items() if key != partner}
            yield f"has {shown(cause)} without {shown(partner)}, which must go with it", rest
    if "propertyNames" in shape:
        for key in ("!", "a", "a" * 300):
            if not layout.shapes.accepts(shape["propertyNames"], key):
                value = layout.make(child(shape, key), (*site.spot, key))
                yield f"has a field named {shown(key)}, which is not allowed", fields | {key: value}
                break
    if "oneOf" in layout.shapes.flat(site.schema):
        for other in layout.shapes.branches(site.schema)[:4]:
            extra = layout.make(other, site.spot)
            if isinstance(extra, dict) and layout.shapes.accepts(other, extra | fields):
                yield "fits two forms at once, where only one is allowed", extra | fields
