"""The rows that were there before the run wrote anything, as far as lists show them."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from ...core.ledger import Listing
from ...core.operation import Json
from ...core.template import folded
from ...target.client import Client
from ...target.identity import Identity
from ..ledger.pages import Limit, Listed, read_list
from ..ledger.rows import key_of, slugs, values_of
from ..ledger.serials import Serials

SAMPLE = Limit(pages=10, rows=1000, seconds=3.0)


class Existing:
    """The rows of one list. Fields go by `rows.field_name`, and values are compared loosely."""

    def __init__(self, rows: Collection[Json] = (), *, complete: bool = False) -> None:
        self.complete = complete
        self.count = len(rows)
        self._row_keys = list(map(key_of, rows))
        self.spelled_keys = frozenset(filter(None, self._row_keys))
        self.keys = set(map(folded, self.spelled_keys))
        self._columns: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        self._rows: list[dict[str, str]] = []
        self._shared: dict[frozenset[str], bool] = {}
        for index, row in enumerate(rows):
            values = {name: folded(v) for name, at, v in values_of(row) if int not in map(type, at)}
            self._rows.append(values)
            for name, value in values.items():
                self._columns[name][value].append(index)

    @property
    def fields(self) -> Collection[str]:
        return self._columns.keys()

    def holders(self, field: str, value: Json) -> list[int]:
        """The rows that hold this value, by number."""
        return self._columns[field].get(folded(value), []) if field in self._columns else []

    def taken_slugs(self, field: str) -> set[str]:
        """For a field that spells the key of most rows, the slugs of both. Otherwise none."""
        return self._slugs.get(field, set())

    @cached_property
    def _slugs(self) -> dict[str, set[str]]:
        named = [(set() if key.isdecimal() else slugs(key)) for key in self._row_keys]
        found: dict[str, set[str]] = {}
        for field in self._columns if any(named) else ():
            held = [slugs(row.get(field)) for row in self._rows]
            if 2 * sum(bool(k & v) for k, v in zip(named, held, strict=True)) > self.count:
                found[field] = set().union(*named, *held)
        return found

    def values(self, field: str) -> Collection[str]:
        """The distinct values of a field, folded."""
        return self._columns[field].keys() if field in self._columns else ()

    def has_key(self, field: str, value: Json) -> bool:
        if field in self._columns:
            return bool(self.holders(field, value))
        return folded(value) in self.keys

    def sole_values(self) -> Iterator[tuple[str, str]]:
        """Each field and value that exactly one row holds."""
        for field, column in self._columns.items():
            yield from ((field, value) for value, rows in column.items() if len(rows) == 1)

    def share(self, fields: frozenset[str]) -> bool:
        """Whether two rows agree on all these fields, which then cannot tell rows apart."""
        if fields not in self._shared:
            whole = [row for row in self._rows if fields <= row.keys()]
            distinct = {tuple(row[field] for field in sorted(fields)) for row in whole}
            self._shared[fields] = len(distinct) < len(whole)
        return self._shared[fields]


UNKNOWN = Existing()
NOTHING = Existing(complete=True)  # what stands under a parent of the run's own


@dataclass(frozen=True)
class Reading:
    kind: str
    listing: Listing
    listed: Listed
    existing: Existing
    lasting: bool  # the list will still be there after clean-up
    user: Identity  # whose list it is


class Census:
    def __init__(self, client: Client, serials: Serials) -> None:
        self._client = client
        self._serials = serials
        self.readings: dict[tuple[str, str, str], Reading] = {}  # by kind, path and user
        self._failed: set[tuple[str, str]] = set()
        self._joined: dict[tuple[str, int], Existing] = {}  # by kind and count of readings

    async def take(
        self, kind: str, listing: Listing, limit: Limit = SAMPLE, *, lasting: bool = True
    ) -> Existing:
        """Reads each list once for each user. It must come before the first write to that list."""
        target = "".join(map(str, listing.request.target))
        place, user = self._place(kind, listing), self._client.actor_for(listing.endpoint)
        if place not in self.readings and (target, user.name) not in self._failed:
            listed = await read_list(self._client, listing, limit)
            if listed is None:
                self._failed.add((target, user.name))
            elif place not in self.readings:  # another request may have got there first
                listed.rows = [row for row in listed.rows if not self._is_marked(row)]
                existing = Existing(listed.rows, complete=listed.complete)
                self.readings[place] = Reading(kind, listing, listed, existing, lasting, user)
        return self.readings[place].existing if place in self.readings else UNKNOWN

    def rows(self, kind: str, listing: Listing) -> list[Json]:
        reading = self.readings.get(self._place(kind, listing))
        return reading.listed.rows if reading else []

    def _place(self, kind: str, listing: Listing) -> tuple[str, str, str]:
        path = "".join(map(str, listing.request.target)).partition("?")[0]
        return kind, path, self._client.actor_for(listing.endpoint).name

    def of(self, kinds: Collection[str] | None = None) -> list[Existing]:
        """Every list that has been read of these kinds, or of any."""
        return [r.existing for r in self.readings.values() if kinds is None or r.kind in kinds]

    def under_any_parent(self, kind: str) -> Existing:
        """The rows of a kind that have been seen, which are seldom all of them."""
        lists = [reading.listed.rows for reading in self.readings.values() if reading.kind == kind]
        if (kind, len(lists)) not in self._joined:
            self._joined[kind, len(lists)] = Existing([row for rows in lists for row in rows])
        return self._joined[kind, len(lists)]

    def _is_marked(self, row: Json) -> bool:
        return any(len(at) < 2 and self._serials.is_ours(v) for _, at, v in values_of(row))
