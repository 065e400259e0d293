"""One random change, for the time that is left when the listed cases have been sent."""

from collections.abc import Callable, Iterable
from itertools import islice
from random import Random
from typing import TypeVar

from ...core.case import ABSENT, Inputs, spot_name
from ...core.operation import Json
from ..values.hosts import reserve
from . import odd_values as odd
from .edges import edges
from .faults import faults
from .hostile import Mutation, changed_to, damaged, odd_headers, odd_query
from .layout import Layout
from .sites import Site, Sites
from .waits import would_stall

T = TypeVar("T")

_SPLICES = (
    "\x00",
    "\ud800",
    "'",
    '"',
    "\\",
    "%",
    " ",
    "\n",
    ".",
    ",",
    ":",
    "-",
    "*",
    "é",
    "💥",
    "{",
    "9" * 20,
)


def explore(layout: Layout, base: Inputs, rng: Random) -> Mutation | None:
    """None when the dice chose something that this request does not have."""
    site = _random_site(Sites(layout), base, rng) if rng.random() < 0.9 else None
    if site is None:
        whole = rng.choice((odd_headers, odd_query, damaged))
        return _any(whole(layout, base), rng)
    (way,) = rng.choices(list(_WAYS), list(_WAYS.values()))
    value = way(layout, site, rng)
    if value is ABSENT:
        why = f"{spot_name(site.spot)} is left out"
        return Mutation(why, site.inputs.without(site.spot), site.spot)
    return None if would_stall(site.spot, value) else changed_to(site, value)


def _any(items: Iterable[T], rng: Random) -> T | None:
    """One of the first 80, the early ones more often. Those after it are never made."""
    wanted = int(80 * rng.random() ** 2)
    listed = list(islice(items, wanted + 1))
    return listed[wanted % len(listed)] if listed else None


def _random_site(sites: Sites, base: Inputs, rng: Random) -> Site | None:
    site, leads = None, sites.roots(base)
    while leads and (site is None or rng.random() < 0.8):
        weights = [6 if cost == 0 else 1 / cost for cost, _ in leads]
        inner = rng.choices(leads, weights)[0][1]()
        if inner is None:
            break
        site, leads = inner, sites.inside(inner)
    return site


def _odd(layout: Layout, site: Site, rng: Random) -> Json:
    return _any(odd.for_site(layout, site), rng)


def _valid(layout: Layout, site: Site, rng: Random) -> Json:
    """Another ordinary value: it opens code that a later change can then break."""
    return layout.make(site.schema, site.spot, rng.randrange(24), full=rng.random() < 0.4)


def _boundary(layout: Layout, site: Site, rng: Random) -> Json:
    changes = rng.choice((edges, faults))(layout, site, rng.randrange(12))
    change = _any(islice(changes, 6), rng)
    return change[1] if change else None


def _borrowed(layout: Layout, site: Site, rng: Random) -> Json:
    """Equal IDs make loops, and equal bounds make empty ranges."""
    alike = (
        it for spot, it in site.inputs.walk() if type(it) is type(site.value) and spot != site.spot
    )
    scalar = not isinstance(site.value, list | dict)
    return _any(alike, rng) if scalar else rng.choice(odd.ANY_TYPE)


def _nudged(layout: Layout, site: Site, rng: Random) -> Json:
    value = site.value
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        near_a_limit = rng.choice((1, -1)) * 2 ** rng.randrange(65) + rng.randrange(-1, 2)
        return rng.choice((-value, value + 1, value * 1000, rng.randrange(1000), near_a_limit))
    if isinstance(value, float):
        return rng.choice((1, -1)) * rng.random() * 10.0 ** rng.randrange(-30, 30)
    if isinstance(value, list):
        return rng.choice((value[::-1], value * 3, value[1:], [*value, rng.choice(odd.ANY_TYPE)]))
    if isinstance(value, dict):
        return {**value, rng.choice(odd.COMMON_KEYS): rng.choice(odd.ANY_TYPE + odd.ODD_OBJECTS)}
    text = str(value)[:500]
    at = rng.randint(0, len(text))
    spliced = text[:at] + rng.choice(_SPLICES) + text[at:]
    return reserve(rng.choice((spliced, spliced, text[:at], text[at:], text.swapcase(), text * 2)))


_WAYS: dict[Callable[[Layout, Site, Random], Json], int] = {
    _odd: 8,
    _valid: 5,
    _nudged: 4,
    _boundary: 2,
    _borrowed: 1,
}
