"""Asks the server, before a write, whether a chosen key is free and whose keys a path takes."""

from dataclasses import replace

from ...core.case import Spot
from ...core.exchange import GONE, Exchange
from ...core.operation import Json
from ...core.template import folded
from ...fuzzer.graph import Graph, Node
from ...fuzzer.graph.entities import CHOSEN
from ...fuzzer.graph.words import plain
from ...target.client import Client
from ..ledger.pages import read_list
from ..ledger.rows import key_of
from ..ledger.serials import implausible, is_wide, nameable
from .census import SAMPLE
from .draft import Binding, Draft, Resource
from .guard import Guard
from .keys import collection_of, marked_field
from .proof import Proofs, keys_of
from .routes import Aimed, Routes


class KeyChecks:
    def __init__(self, guard: Guard, routes: Routes, proofs: Proofs, client: Client) -> None:
        self._graph: Graph = guard.graph
        self._serials = guard.serials
        self._guard = guard
        self._routes = routes
        self._proofs = proofs
        self._client = client
        self._sees_new_keys: set[tuple[str, Spot]] = set()

    async def free_keys(self, draft: Draft, binding: Binding) -> frozenset[Spot]:
        """The keys that a write chooses, and that the server shows no row for."""
        spots = list(self._guard.chosen_keys(draft, binding))
        if parts := self._parts_of_marked_key(draft.node, binding, spots):
            spots = [spot for spot in spots if spot not in parts]
        free = [spot for spot in spots if await self._is_free(draft, binding, spot)]
        return frozenset([*parts, *free])

    def _parts_of_marked_key(self, node: Node, binding: Binding, spots: list[Spot]) -> list[Spot]:
        """A key in several parts is free when its last part holds the run's mark."""
        deleters = self._graph.kinds[node.makes].deleters if node.makes else []
        names = [plain(name) for name in self._graph.nodes[deleters[0]].keys] if deleters else []
        parts = {plain(str(spot[-1])): spot for spot in spots if spot[0] == "body"}
        if len(names) < 2 or names[-1] not in parts:
            return []
        if not self._serials.is_ours(binding.inputs.get(parts[names[-1]])):
            return []
        return [parts[name] for name in names[:-1] if name in parts]

    async def _is_free(self, draft: Draft, binding: Binding, spot: Spot) -> bool:
        node, value, existing = draft.node, binding.inputs.get(spot), binding.existing
        name = plain(str(spot[-1]))
        if not nameable(value) or existing.has_key(name, value) or folded(value) in existing.keys:
            return False
        numbers = self._guard.takes_numbers(node, binding.inputs, spot)
        wide = spot in draft.uniques and is_wide(draft.uniques[spot])
        far = wide or implausible(self._serials, value, numbers=numbers)
        if far and (node.endpoint, spot) in self._sees_new_keys:
            return True
        # A read may not fold a key as the write does, and so an odd one is never tried.
        if not far and not _is_plain(value, numbers=numbers):
            return False
        planned = self._proofs.would_make(draft, binding)
        held = {n: h for n, h in planned.fields.items() if h.at == spot or n.startswith(CHOSEN)}
        read = self._routes.read(replace(planned, fields=held))
        exchange = await self._get(read) if read else None
        if exchange is not None and 200 <= exchange.status < 300:
            key = key_of(self._proofs.row_in(planned, exchange))
            # It may answer for any key, with a default. But an old row means that it cut this one.
            free = far and folded(key) not in existing.keys
        else:
            free = far or existing.complete or (exchange is not None and exchange.status in GONE)
        if free and far:
            self._sees_new_keys.add((node.endpoint, spot))
        return free

    async def vouch(self, draft: Draft, binding: Binding) -> None:
        """Finds out whether a path takes the keys of a kind that was made at another."""
        for spot, pick in binding.picks.items():
            if spot[0] != "path" or not pick.proved or spot not in draft.refs:
                continue
            pair = pick.resource.kind, collection_of(draft.refs[spot])
            known = pair in self._guard.evidence.aliases or spot in binding.inherited
            if not known and not self._guard.same_table(draft, spot, pick):
                self._guard.evidence.aliases[pair] = await self._is_in(pick.resource, pair[1])

    async def _is_in(self, resource: Resource, collection: str) -> bool:
        marks, there = self._proofs.marks(resource.source), self._graph.kinds[collection]
        nodes = self._graph.nodes.values()
        readers = [n.endpoint for n in nodes if _reads_one(n, collection)]
        for read in self._routes.each(readers if marks else (), resource):
            exchange = await self._get(read)
            return self._proofs.shows(resource, exchange, marks, by_own_key=False) is not None
        listing = self._routes.listing(resource, collection) if marks else None
        if listing and (listed := await read_list(self._client, listing, SAMPLE)):
            return any(marked_field(r, marks) and resource.key in keys_of(r) for r in listed.rows)
        # With nothing to read, it counts only where the two can be nothing but halves of one.
        has_own_paths = any(node.subject == resource.kind and node.writes for node in nodes)
        return not there.supplied and not has_own_paths

    async def _get(self, read: Aimed) -> Exchange:
        return await self._client.send(read.request, read.endpoint)


def _reads_one(node: Node, collection: str) -> bool:
    return node.subject == collection and node.operation.method == "GET" and not node.writes


def _is_plain(value: Json, *, numbers: bool) -> bool:
    """Whether every server reads a key as it stands."""
    text = str(value)
    if numbers or text[:1].isdigit() or text[:1] in "+-":
        return text.isdecimal() and text.isascii() and text[0] != "0" and int(text) < 2**31
    return text.isascii()
