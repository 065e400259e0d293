"""One random change, for the time that is left when the listed cases have been sent."""

from collections.abc import Callable, Iterable
from itertools import islice
from random import Random
from typing import TypeVar

from ...core.case import ABSENT, Inputs, spot_name
from ...core.operation import Json
from ..values.hosts import made_safe, reserve
from . import odd_values as odd
from .edges import edges
from .faults import faults
from .hostile import Mutation, changed_to, damaged, odd_headers, odd_query
from .layout import Layout
from .sites import Site, Sites

T = TypeVar("T")

_AT_A_SITE = 0.9  # the share of changes to one value; the rest are to the request as a whole
_GO_DEEPER = 0.8
_FULL = 0.4  # the share of objects that get their optional fields
_BODY_WEIGHT = 6  # as against 1 for a parameter that the request has
_VARIANTS = 24
_MOST_LISTED = 80
_MOST_BOUNDARIES = 6
_LONGEST_SPLICED = 500
_SPLICES = (*"\x00\ud800'\"\\% \n.,:-*é💥{", "9" * 20)


def explore(layout: Layout, base: Inputs, rng: Random) -> Mutation | None:
    """None when the dice chose something that this request does not have."""
    site = _random_site(Sites(layout), base, rng) if rng.random() < _AT_A_SITE else None
    if site is None:
        whole = rng.choice((odd_headers, odd_query, damaged))
        return _any(whole(layout, base), rng)
    (way,) = rng.choices(list(_WAYS), list(_WAYS.values()))
    value = way(layout, site, rng)
    if value is ABSENT:
        why = f"{spot_name(site.spot)} is left out"
        return Mutation(why, site.inputs.without(site.spot), site.spot)
    return None if odd.would_stall(site.spot, value) else changed_to(site, value)


def _any(items: Iterable[T], rng: Random) -> T | None:
    """The early ones more often. Those after the chosen one are never made."""
    wanted = int(_MOST_LISTED * rng.random() ** 2)
    listed = list(islice(items, wanted + 1))
    return listed[wanted % len(listed)] if listed else None


def _random_site(sites: Sites, base: Inputs, rng: Random) -> Site | None:
    site, leads = None, sites.roots(base)
    while leads and (site is None or rng.random() < _GO_DEEPER):
        weights = [_BODY_WEIGHT if cost == 0 else 1 / cost for cost, _ in leads]
        inner = rng.choices(leads, weights)[0][1]()
        if inner is None:
            break
        site, leads = inner, sites.inside(inner)
    return site


def _drawn(layout: Layout, site: Site, rng: Random) -> Json:
    """Another value that the schema allows: it opens code that a later change can then break."""
    value = layout.values.scalars.arbitrary(site.shape, site.kind, site.name, rng)
    if value is ABSENT:
        return layout.make(site.schema, site.spot, rng.randrange(_VARIANTS), rng.random() < _FULL)
    return made_safe(layout.shapes, site.schema, site.name, value)


def _odd(layout: Layout, site: Site, rng: Random) -> Json:
    return _any(odd.for_site(layout, site), rng)


def _boundary(layout: Layout, site: Site, rng: Random) -> Json:
    changes = rng.choice((edges, faults))(layout, site, rng.randrange(_VARIANTS))
    change = _any(islice(changes, _MOST_BOUNDARIES), rng)
    return change[1] if change else None


def _borrowed(layout: Layout, site: Site, rng: Random) -> Json:
    """Equal IDs make loops, and equal bounds make empty ranges."""
    if isinstance(site.value, list | dict):
        return rng.choice(odd.ANY_TYPE)
    others = (value for spot, value in site.inputs.walk() if spot != site.spot)
    return _any((value for value in others if type(value) is type(site.value)), rng)


def _nudged(layout: Layout, site: Site, rng: Random) -> Json:
    """Nearly the present value, which may have a form that only the server knows."""
    value = site.value
    if isinstance(value, list):
        return rng.choice((value[::-1], value * 3, value[1:], [*value, rng.choice(odd.ANY_TYPE)]))
    if isinstance(value, dict):
        return {**value, rng.choice(odd.COMMON_KEYS): rng.choice(odd.ANY_TYPE + odd.ODD_OBJECTS)}
    if not isinstance(value, str):
        return _drawn(layout, site, rng)
    text = value[:_LONGEST_SPLICED]
    at = rng.randint(0, len(text))
    spliced = text[:at] + rng.choice(_SPLICES) + text[at:]
    return reserve(rng.choice((spliced, spliced, text[:at], text[at:], text.swapcase(), text * 2)))


_WAYS: dict[Callable[[Layout, Site, Random], Json], int] = {
    _odd: 8,
    _drawn: 5,
    _nudged: 4,
    _boundary: 2,
    _borrowed: 1,
}
