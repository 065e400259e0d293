"""Rows that the server makes along with a parent of the run's own, such as the legs of a trip.

A list under such a parent may also show old rows: those that all parents share, or one that was
handed out, as an agent is to a ticket. A listed row counts as the run's own only if it is no
person, no other list showed it before, and either it holds its parent's key, or a 201 brought it
and another new parent has other rows. Without that 201 it is written only under its parent.
"""

from collections.abc import Collection
from dataclasses import replace

from ...core.template import folded
from ...fuzzer.graph import Kind
from ...fuzzer.graph.entities import IDS
from .census import Census
from .draft import Attempt, Resource
from .inventory import Inventory
from .references import PEOPLE
from .routes import Routes


class Children:
    def __init__(
        self, inventory: Inventory, census: Census, routes: Routes, identity: Collection[str]
    ) -> None:
        self._inventory, self._graph = inventory, inventory.graph
        self._census, self._routes, self._identity = census, routes, identity
        self._keys: dict[str, dict[str, Resource]] = {}  # by kind: each key's parent
        self._shared: set[str] = set()  # kinds of which two parents showed one key

    def parent_kind(self, kind: Kind) -> str | None:
        """For a kind whose rows can come only with a parent."""
        above = kind.id.rpartition("/{}/")[0]
        fits = kind.listers and not kind.makers and not set(kind.noun) & PEOPLE
        return above if fits and above in self._graph.kinds else None

    def adopt(self, listing: Attempt, parent: Resource) -> list[Resource]:
        """The run's own, of the rows that were listed under its parent."""
        kind = str(listing.draft.node.lists)
        keyed, parents = self._keyed(listing), self._keys.setdefault(kind, {})
        for row, name in keyed:
            if parents.setdefault(str(row.fields[name].value), parent) is not parent:
                self._shared.add(kind)
        distinct = kind not in self._shared and len(set(parents.values())) > 1
        local = not (distinct and any(step.exchange.status == 201 for step in parent.lead_up[-1:]))
        return [
            replace(row, verdict="own", key_field=name, keys=frozenset({name}), local=local)
            for row, name in keyed
            if not local or self._names(row, parent)
            if not self._was_there(row, name, distinct)
        ]

    def keys_in(self, listing: Attempt) -> set[str]:
        return {str(row.fields[name].value) for row, name in self._keyed(listing)}

    def _keyed(self, listing: Attempt) -> list[tuple[Resource, str]]:
        """The listed rows, each with its key's field."""
        inventory, kind = self._inventory, str(listing.draft.node.lists)
        need, numeric = self._routes.key_need(kind)
        rows = inventory.rows_in(listing, kind) if listing.succeeded else []
        return [(r, name) for r in rows for name in inventory.key_fields(r, need, numeric)[:1]]

    def were_listed(self, kind: str, parent: Resource) -> bool:
        """Whether its list showed rows that no other parent's has."""
        return kind not in self._shared and parent in self._keys.get(kind, {}).values()

    def _names(self, row: Resource, parent: Resource) -> bool:
        noun = "".join(self._inventory.noun(parent.kind)[-1:])
        names = (noun + ending for ending in ("", *IDS, "name", "key", "slug"))
        return any(str(row.fields[n].value) == parent.key for n in names if n in row.fields)

    def _was_there(self, row: Resource, name: str, distinct: bool) -> bool:
        """A key that holds only under its parent may well be the same under an old one."""
        key, noun = row.fields[name].value, self._inventory.noun(row.kind)
        need, _ = self._routes.key_need(row.kind)
        kinds = {k.id for k in self._graph.kinds.values() if k.noun[-1:] == noun[-1:]}
        kinds = {*kinds, *need.kinds} - (set() if distinct else {row.kind})
        is_user = any(str(held.value) in self._identity for held in row.fields.values())
        if is_user or any(folded(key) in rows.keys for rows in self._census.of(kinds)):
            return True
        # A list of another name shows the same row if it agrees on the key and on one more text.
        texts = {n: it.value for n, it in row.fields.items() if isinstance(it.value, str)}
        others = (r.existing for r in self._census.readings.values() if r.kind != row.kind)
        return any(
            set(rows.holders(name, key)) & set(rows.holders(other, text))
            for rows in others
            for other, text in texts.items()
            if other != name
        )
