"""Which odd values suit a site."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from ...core.operation import Json
from ..values import type_of
from ..values.meanings import text_meaning
from ..values.shapes import child, members
from . import odd_values as odd
from .layout import Layout
from .order import by_cost
from .sites import Site

A = TypeVar("A")
B = TypeVar("B")

_MOST_IN_A_HEAD = 6000  # past about 8 KB, a proxy answers and the application sees nothing


def flavour(site: Site) -> str:
    """Sites of one flavour tend to share a crash, so the first of each is worth the most."""
    if members(site.shape) is not None:
        return "listed"
    if site.kind == "object" and not site.shape.get("properties"):
        return "free-form"
    meaning = text_meaning(site.shape, site.name) if site.kind == "string" else ""
    return meaning if meaning in odd.BY_MEANING else site.kind


def odd_values(layout: Layout, site: Site) -> Iterator[Json]:
    """Those of the site's own type come sooner, because they get past validation."""
    own = _of_its_type(layout, site)
    untyped = not type_of(site.shape)
    streams: list[tuple[float, Iterator[Json] | Sequence[Json]]] = [*own]
    if site.in_json:
        streams += [(1.6, [None]), (1 if untyped else 3.5, odd.ANY_TYPE[1:])]
    else:
        streams.append(
            (2 if site.kind != "string" else 9, ("text", "", [site.value] * 2, {"a": 1}))
        )
        if site.kind != "string":
            streams.append((5, odd.TEXTS))
    for value in by_cost(streams):
        if site.spot[0] == "body" or len(repr(value)) < _MOST_IN_A_HEAD:
            yield value


def _of_its_type(layout: Layout, site: Site) -> list[tuple[float, Iterator[Json] | Sequence[Json]]]:
    kind, value = flavour(site), site.value
    if kind in odd.BY_MEANING:
        return [(1, odd.BY_MEANING[kind]), (3 if "format" in site.shape else 1.2, odd.TEXTS)]
    if kind == "listed":
        return [(1, (members(site.shape) or [])[:30]), (4, odd.TEXTS[:4])]
    if isinstance(value, dict):
        cost = 1 if kind == "free-form" else 8
        extended = ({**value, **extra} for extra in odd.ODD_OBJECTS)
        return [(2.5, [{}]), (cost, extended), (cost * 0.8, _with_known_keys(layout, site))]
    if isinstance(value, list):
        many = value[:1] * 1100  # past the 999 or 1,000 values that some databases bind
        return [(1, ([], value * 2, [None], many, [*value, None], [value]))]
    lists = {"string": odd.TEXTS, "integer": odd.INTEGERS, "number": odd.FLOATS}
    return [(1, lists.get(kind, (True, False)))]


def _with_known_keys(layout: Layout, site: Site) -> Iterator[Json]:
    """Keys that the request's schema leaves out, but that the server is likely to read."""
    declared = site.shape.get("properties", {})
    keys = [
        key
        for key in dict.fromkeys([*answered_keys(layout, site.spot[1:]), *odd.COMMON_KEYS])
        if key not in declared
    ]
    for value in odd.ANY_TYPE[1:5]:
        yield {**dict.fromkeys(keys[1:], value), **site.value}
    for key, value in pairs(keys, odd.ANY_TYPE):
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
    return by_cost((1 + at, _with_each(key, values)) for at, key in enumerate(keys))


def _with_each(key: A, values: Sequence[B]) -> Iterator[tuple[A, B]]:
    return ((key, value) for value in values)
