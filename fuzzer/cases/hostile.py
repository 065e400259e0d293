"""What schemas do not say, in the order most likely to crash a server soon."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from ...core.case import ABSENT, Inputs, Spot, spot_name
from ...core.operation import Json
from ..values.meanings import is_reference
from ..wire.damage import DAMAGES, PLACEHOLDER
from . import odd_values as odd
from .edges import shown
from .layout import BODY, Layout
from .order import by_cost
from .sites import Site, Sites

_MOST_SITES = 300
# Flavours that validation usually guards well wait longer for their turn.
_COSTS = {"listed": 3.0, "boolean": 3.0, "object": 2.5, "uuid": 3.0, "array": 1.5}
# One value for all the sites of some flavours at once.
_SWEEPS: tuple[tuple[str, tuple[str, ...], Json], ...] = (
    ("number", ("integer", "number"), 2**63),
    ("text", ("string",), odd.SURROGATE),
    ("nullable field", (), None),
    ("time", ("date-time",), odd.BY_MEANING["date-time"][0]),
    ("free-form object", ("free-form",), {"a": odd.SURROGATE, "b": 2**64}),
    ("text", ("string",), odd.NUL),
    ("list", ("array",), []),
    ("number", ("integer", "number"), -1),
    ("time", ("date-time",), odd.BY_MEANING["date-time"][1]),
    ("text", ("string",), ""),
    ("number", ("integer", "number"), 0),
    ("fraction", ("number",), math.inf),
    ("number", ("integer", "number"), 2**31 - 1),
    ("text", ("string",), "x" * 300),
    ("flag", ("boolean",), True),
)


@dataclass(frozen=True, slots=True)
class Mutation:
    why: str
    inputs: Inputs
    changed: Spot = ()
    settled: bool = True  # False when the schema is not what decides whether it is valid


def hostile(layout: Layout, base: Inputs) -> Iterator[Mutation]:
    sites = list(islice(Sites(layout).all(base), _MOST_SITES))
    streams: list[tuple[float, Iterable[Mutation]]] = [
        (0.6, _sweeps(layout, base, sites)),
        (1.0, damaged(layout, base)),
        (2.5, odd_headers(layout, base)),
        (3.0, _patches(layout, base)),
        (3.0 if layout.operation.method == "GET" else 9.0, odd_query(layout, base)),
    ]
    met: Counter[tuple[object, str]] = Counter()
    for site in sites:
        kind = odd.flavour(site)
        cost = _COSTS.get(kind, 1.0) * (1 + 0.5 * met[site.spot[0], kind])
        cost *= 1 + 0.2 * site.added * (len(site.spot) - 1) + bool(site.form)
        met[site.spot[0], kind] += 1
        streams.append((cost, _at_site(layout, site)))
    return by_cost(streams)


def changed_to(site: Site, value: Json) -> Mutation:
    why = f"is {shown(value)}"
    if isinstance(value, dict) and isinstance(site.value, dict) and site.value and value:
        extra = {key: it for key, it in value.items() if site.value.get(key, ABSENT) is not it}
        why = f"has {shown(extra)}" if len(extra) < len(value) else why
    # Validators disagree about what the formats allow at their edges.
    settled = not (isinstance(value, str) and "format" in site.shape)
    inputs = site.inputs.with_value(site.spot, value)
    return Mutation(f"{spot_name(site.spot)} {why}", inputs, site.spot, settled)


def _at_site(layout: Layout, site: Site) -> Iterator[Mutation]:
    for rank, value in enumerate(odd.for_site(layout, site)):
        if not odd.would_stall(site.spot, value):
            yield changed_to(site, value)
        name = {"free-form": "deep_value", "integer": "long_number"}.get(odd.flavour(site))
        if rank == 8 and name and site.spot[0] == "body" and site.in_json:
            inputs = replace(site.inputs.with_value(site.spot, PLACEHOLDER), damage=name)
            yield Mutation(f"{spot_name(site.spot)} {DAMAGES[name].why}", inputs, site.spot, False)


def _sweeps(layout: Layout, base: Inputs, sites: Sequence[Site]) -> Iterator[Mutation]:
    """Many fields at once, with values that pass validation. Shrinking finds the one to blame."""
    near = [
        site
        for site in sites
        if site.spot[0] in ("body", "query")
        and len(site.spot) > 1
        and not site.form
        and not is_reference(site.name)  # a 404 would come before any crash
        and site.inputs.media_type == base.media_type
        and (len(site.spot) == 2 or isinstance(base.get(site.spot[:-1]), dict | list))
    ]
    for noun, flavours, value in _SWEEPS:
        fitting = [
            site
            for site in near
            if (odd.flavour(site) in flavours if flavours else site.in_json)
            and not odd.would_stall(site.spot, value)
            and (value is math.inf or layout.shapes.accepts(site.schema, _stand_in(value)))
        ]
        for chosen in (fitting, [site for site in fitting if not site.added]):
            inputs = base
            for site in reversed(chosen):  # contents before their containers
                inputs = inputs.with_value(site.spot, value)
            if len(chosen) > 1:
                yield Mutation(f"every {noun} is {shown(value)}", inputs)


def _stand_in(value: Json) -> Json:
    """What a validator can read in place of a lone surrogate."""
    return (
        {"a": "a"} if isinstance(value, dict) else "a\ufffdb" if value == odd.SURROGATE else value
    )


def damaged(layout: Layout, base: Inputs) -> Iterator[Mutation]:
    if base.body is ABSENT:
        if layout.operation.method in ("POST", "PUT", "PATCH", "DELETE"):
            for value in odd.UNASKED_BODIES:
                yield Mutation(f"the body is {shown(value)}", replace(base, body=value), BODY)
        return
    kind = layout.body_kind(base)
    if kind == "json":
        # Python's parser takes NaN, and then whatever echoes or stores the value refuses it.
        yield Mutation("the body is NaN", replace(base, body=math.nan), BODY)
    for name, damage in sorted(DAMAGES.items(), key=lambda pair: pair[1].invalid):
        if kind in damage.kinds:
            yield Mutation(damage.why, replace(base, damage=name), BODY)


def _patches(layout: Layout, base: Inputs) -> Iterator[Mutation]:
    if layout.operation.method == "PATCH" and not layout.is_supplied("header", "content-type"):
        for media_type, body in odd.PATCHES:
            inputs = replace(base, body=body, media_type=media_type)
            yield Mutation(f"the body is {shown(body)}, as {media_type}", inputs, BODY, False)


def odd_headers(layout: Layout, base: Inputs) -> Iterator[Mutation]:
    taken = {name.lower() for name in base.header}
    for name, value in odd.HEADERS:
        if not layout.is_supplied("header", name) and name.lower() not in taken:
            yield _undeclared(base, ("header", name), value)


def odd_query(layout: Layout, base: Inputs) -> Iterator[Mutation]:
    names = dict.fromkeys(
        [*odd.COMMON_QUERY_KEYS, *odd.answered_keys(layout, ()), odd.NUL, "", "a[", "é"]
    )
    free = [it for it in names if ("query", it) not in layout.parameters and it not in base.query]
    free = [name for name in free if not layout.is_supplied("query", name)]
    for name, value in odd.pairs(free, odd.QUERY_VALUES):
        if not odd.would_stall(("query", name), value):
            yield _undeclared(base, ("query", name), value)


def _undeclared(base: Inputs, spot: Spot, value: Json) -> Mutation:
    name = spot_name((spot[0], ascii(spot[1])[1:-1] or '""'))
    return Mutation(f"{name} is {shown(value)}", base.with_value(spot, value), spot, settled=False)
