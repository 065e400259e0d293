"""What schemas do not say, in the order most likely to crash a server soon."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from ...core.case import Inputs
from .layout import Layout
from .mutations import Mutation, at_site, damaged, odd_headers, odd_query, patches, sweeps
from .oddities import flavour
from .order import by_cost
from .sites import Sites

_MOST_SITES = 300
# Flavours that validation usually guards well wait longer for their turn.
_COSTS = {"listed": 3.0, "boolean": 3.0, "object": 2.5, "uuid": 3.0, "array": 1.5}


def hostile(layout: Layout, base: Inputs) -> Iterator[Mutation]:
    sites = list(islice(Sites(layout).all(base), _MOST_SITES))
    streams: list[tuple[float, Iterable[Mutation]]] = [
        (0.6, sweeps(layout, base, sites)),
        (1.0, damaged(layout, base)),
        (2.5, odd_headers(layout, base)),
        (3.0, patches(layout, base)),
        (3.0 if layout.operation.method == "GET" else 9.0, odd_query(layout, base)),
    ]
    met: Counter[tuple[object, str]] = Counter()
    for site in sites:
        kind = flavour(site)
        cost = _COSTS.get(kind, 1.0) * (1 + 0.5 * met[site.spot[0], kind])
        cost *= 1 + 0.2 * site.added * (len(site.spot) - 1) + bool(site.form)
        met[site.spot[0], kind] += 1
        streams.append((cost, at_site(layout, site)))
    return by_cost(streams)
