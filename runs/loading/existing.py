"""Gathers existing rows for reads to draw on, by paging lists within a bounded time."""

import random
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import anyio

from ...core.case import Spot, walk
from ...core.ledger import Listing
from ...core.operation import Json
from ..ledger.pages import Limit, read_list
from ..ledger.rows import key_of
from ..resources.census import SAMPLE
from ..resources.changes import STAMP
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt, Resource
from ..resources.inventory import listed_row
from ..resources.routes import Aimed, listing_of

MOST_ROWS = 10_000
_SECONDS = 10.0  # for one kind of row
_MOST_PAGES = 1000
_MOST_PARENTS = 200
_DEEPEST = 3
_FEW_VALUES = 8
_ALIKE = 20  # two users whose lists begin with these many same rows have one list


@dataclass(frozen=True, eq=False)
class Row:
    resource: Resource
    entity: Json
    listing: Listing
    position: int


class ExistingRows:
    def __init__(self, dispatcher: Dispatcher, seed: int) -> None:
        self._dispatcher, self._seed = dispatcher, seed
        self._rows: dict[tuple[str, str], list[Row] | None] = {}  # by kind and user
        self._locks: dict[tuple[str, str], anyio.Lock] = defaultdict(anyio.Lock)

    async def like(self, row: Resource, wanted: int, users: int) -> list[Row] | None:
        """Others of its kind, shuffled. None where the acting user's are the main user's."""
        acting = self._dispatcher.client.acting_as
        key = row.kind, acting.name if acting else ""
        async with self._locks[key]:
            if key not in self._rows:
                wanted = max(wanted // users, 2 * _ALIKE) if acting else wanted
                rows = await self._gather(row.kind, row, wanted, time.monotonic() + _SECONDS)
                main = {it.resource.key: it.entity for it in self._rows.get((row.kind, "")) or ()}
                is_same = all(main.get(it.resource.key) == it.entity for it in rows[:_ALIKE])
                random.Random(self._seed).shuffle(rows)
                self._rows[key] = None if acting and rows and is_same else rows
        return self._rows[key]

    def of_main_user(self, row: Resource) -> list[Row]:
        return self._rows[row.kind, ""] or []

    async def shown_by(self, read: Attempt, wanted: int) -> list[Json]:
        """The rows of a list or a search, for values that would find some."""
        aimed = Aimed(read.draft, read.binding, read.exchange.request)
        listing, census = listing_of(self._dispatcher.graph, aimed), self._dispatcher.census
        kind = read.draft.node.lists or read.draft.node.context
        rows = [row for it in census.readings.values() if it.kind == kind for row in it.listed.rows]
        limit = replace(SAMPLE, rows=min(wanted, SAMPLE.rows))
        listed = await read_list(self._dispatcher.client, listing, limit)
        return max(listed.rows if listed else [], rows, key=len)

    async def listed_again(self, row: Row) -> Json:
        def has_it(page: list[Json]) -> bool:
            return any(key_of(it) == row.resource.key for it in page)

        listed = await read_list(self._dispatcher.client, row.listing, SAMPLE, has_it)
        rows = listed.rows if listed else ()
        return next((it for it in rows if key_of(it) == row.resource.key), row.entity)

    async def _gather(
        self, kind: str, like: Resource, wanted: int, ends: float, depth: int = 0
    ) -> list[Row]:
        dispatcher, known = self._dispatcher, self._dispatcher.graph.kinds.get(kind)
        listers = dispatcher.known.drafts(known.listers if known and depth < _DEEPEST else ())
        lister = min(listers, key=lambda it: (len(it.refs), len(it.inputs.query)), default=None)
        if lister is None:
            return []
        above = [need for spot, need in lister.refs.items() if spot[0] == "path" and need.kinds]
        parents = [like]
        if above:
            parent = max(above, key=lambda need: len(need.place)).kinds[0]
            found = await self._gather(parent, like, _MOST_PARENTS, ends, depth + 1)
            parents = [row.resource for row in found[:_MOST_PARENTS]]
        own, rows = {it.key for it in dispatcher.inventory.of_kind[kind]}, list[Row]()
        for aimed in filter(None, (dispatcher.routes.aim_draft(lister, it) for it in parents)):
            if len(rows) >= wanted or time.monotonic() > ends:
                break
            listing = listing_of(dispatcher.graph, aimed)
            limit = Limit(_MOST_PAGES, wanted - len(rows), ends - time.monotonic())
            listed = await read_list(dispatcher.client, listing, limit)
            source = replace(like.source, draft=aimed.draft, binding=aimed.binding)
            for entity in listed.rows[:MOST_ROWS] if listed else ():
                row = listed_row(kind, entity, (), source)
                is_own = row.key in own and not above
                if row.fields and not is_own and not dispatcher.inventory.marked(row.fields):
                    rows.append(Row(row, entity, listing, len(rows)))
        return rows


def sorts_of(rows: list[Row]) -> dict[tuple[Spot, str], list[Row]]:
    """The rows that agree on a field of few values, such as a status, or that leave one empty."""
    columns: dict[Spot, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        for spot, value in single_fields(row.entity):
            if value is None or len(columns[spot]) <= _FEW_VALUES:
                columns[spot][repr(value)].append(row)
    return {
        (spot, value): alike
        for spot, column in columns.items()
        for value, alike in column.items()
        if len(alike) < len(rows)
        and (len(column) <= min(_FEW_VALUES, len(rows) - 1) or value == "None")
    }


def single_fields(row: Json) -> Iterator[tuple[Spot, Json]]:
    """Without the times that move at any access."""
    for spot, value in walk(row):
        is_single = 0 < len(spot) < 3 and not isinstance(value, dict | list)
        if is_single and isinstance(spot[-1], str) and not STAMP.search(spot[-1]):
            yield spot, value
