"""Decides, from what the server shows, whether a create made a row and which key is that row's.

A key is the run's own in one of three ways, and in no other:
- Shown: the row, read back by that key or found in its list, holds a unique value of this request.
- Given: where no such value can be shown, the answer, its Location or its task gave the key, the
  key differs from create to create, and no read says that it is another row's.
- Chosen: the run chose the key, and saw it free first.

A key that was listed before the run is never its own. Once two creates have been proved alike, the
later ones that are answered alike need no more requests.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from ...core.case import ABSENT, Spot
from ...core.exchange import GONE, Exchange, Request
from ...core.operation import Json
from ...core.secret_shapes import is_secret_name
from ...core.template import folded
from ...fuzzer.graph import Graph
from ...fuzzer.graph.entities import CHOSEN, IDS, LOCATION, Fields, Held, entities, fields_of
from ...fuzzer.graph.routes import names_an_id
from ...fuzzer.graph.words import plain
from ...target.client import Client
from ..ledger.nonces import is_nonce
from ..ledger.pages import Limit, read_list
from ..ledger.rows import key_of, values_of
from ..ledger.serials import is_wide, nameable, unguessable
from .ahead import LookAhead
from .census import SAMPLE
from .draft import Attempt, Binding, Draft, Resource
from .guard import Guard
from .inventory import Inventory
from .keys import (
    Marks,
    Shown,
    answered_fields,
    collection_of,
    find_marked,
    key_names,
    marked_field,
    parent_of,
    sent_fields,
)
from .routes import Aimed, Routes

_CANDIDATES = 3  # fields of an answer that are tried as its key
_SEARCH = Limit(pages=40, rows=4000, seconds=5.0)  # for a new row in its list
_FRUITLESS = 3  # creates whose row no list showed, before that list is no longer searched
_MOST_WAITING = 50


@dataclass(frozen=True)
class Proof:
    """How a create's rows show that they are the run's own."""

    key: str
    keys: frozenset[str]  # that one, and the row's other keys
    source: tuple[str, Spot]  # where the answer holds it
    status: int
    misleading: frozenset[str] = frozenset()  # fields of the answer that are not the row's
    echoes: bool = False  # the answer holds the request's mark
    marked: frozenset[str] = frozenset()  # the fields in which a read shows a mark
    witnesses: frozenset[str] = frozenset()  # those in which it shows what was sent
    least: int = 0  # a smaller number is proved afresh, unless every old row is known


@dataclass
class _Reads:
    """What reading a new row back has shown."""

    key: str = ""
    shown: Shown | None = None
    rows: dict[str, Json] = field(default_factory=dict)  # those with no mark, by the field tried
    refuted: set[str] = field(default_factory=set)
    missing_from_list: bool = False


class Proofs:
    def __init__(self, inventory: Inventory, guard: Guard, routes: Routes, client: Client) -> None:
        self.proved: dict[str, Proof] = {}  # by the create, once two rows agree
        self.latest: dict[str, Proof] = {}
        self.waiting: dict[str, list[tuple[Resource, Proof]]] = defaultdict(list)  # for a second
        self._inventory = inventory
        self._graph: Graph = inventory.graph
        self._serials = inventory.serials
        self._guard = guard
        self._routes = routes
        self._client = client
        self._first: dict[str, Resource] = {}  # the row that `latest` is of
        self._fruitless: dict[str, int] = defaultdict(int)
        self._misled: set[tuple[str, Spot]] = set()  # places in answers that a list has belied
        self.ahead = LookAhead(routes, client)

    def would_make(self, draft: Draft, binding: Binding) -> Resource:
        """The resource that a create would make, for finding its list and its read."""
        actor = self._client.actor_for(draft.node.endpoint)
        return self._resource(Attempt(draft, binding, Exchange(Request("", "")), actor=actor))

    async def claim(self, attempt: Attempt, from_task: Fields) -> list[Resource]:
        """The resource of a create that succeeded, and after it those that it has now proved."""
        resource, endpoint = self._resource(attempt), attempt.draft.node.endpoint
        resource.fields |= from_task
        proof = self.proved.get(endpoint)
        if proof and self._fits(proof, resource):
            self._apply(proof, resource)
            return [resource]
        marks = self.marks(attempt)
        reads = await self._read_back(resource, marks)
        if reads.shown is None and not self._is_surely_chosen(resource, reads):
            reads = await self._look_in_list(resource, marks, reads)
        key = reads.key or self._likeliest(resource, reads)
        if not key:
            self._doubt(resource, reads)
        if not key or self._was_there(resource, key):
            return [resource]
        proof = self._proof(resource, key, reads, marks)
        if reads.shown or self._is_chosen(resource, key):
            self._apply(proof, resource)
            return [resource, *self._establish_if_repeated(resource, proof)]
        if key in reads.rows and self.ahead.saw_free(
            resource, key
        ):  # so those before it were the run's too
            self.waiting[endpoint] += [(row, proof) for row in self.ahead.doubted.pop(endpoint, ())]
        if await self._may_be_given(resource, key, reads):
            return self._given(resource, proof)
        return [resource]

    def _doubt(self, resource: Resource, reads: _Reads) -> None:
        """For a key at which a read showed other values than were sent."""
        key = self._likeliest(resource, _Reads())
        if key in reads.refuted and not resource.source.binding.existing.has_key(
            key, _text(resource, key)
        ):
            self.ahead.doubt(resource, key)

    def forget(self, endpoint: str) -> None:
        """For a create that turned out not to make new rows."""
        self.proved.pop(endpoint, None)
        self.latest.pop(endpoint, None)
        self._guard.evidence.makes_own.discard(endpoint)

    async def shown_now(self, resource: Resource) -> dict[str, set[str]] | None:
        """A row's folded values by field, as far as a read or a list shows them. None if gone."""
        rows: list[Json] = []
        if read := self._routes.read(resource):
            exchange = await self._get(read)
            if exchange.status in GONE:
                return None
            rows = [self.row_in(resource, exchange)] if exchange.status == 200 else []
        elif (listing := self._routes.listing(resource)) and (
            listed := await read_list(self._client, listing, SAMPLE)
        ):
            rows = [row for row in listed.rows if resource.key in keys_of(row)]
            if listed.complete and not rows:
                return None
        shown: dict[str, set[str]] = {}
        for row in rows:
            for name, _, value in values_of(row):
                shown.setdefault(name, set()).add(folded(value))
        return shown

    def marks(self, attempt: Attempt) -> Marks:
        """The unique values of this very request. A parent's name is not one."""
        marks, uniques = {}, attempt.draft.uniques
        for spot, value in attempt.binding.inputs.walk():
            if spot in attempt.binding.picks or spot in attempt.binding.inherited or is_nonce(spot):
                continue
            if mark := self._serials.mark_in(value):
                marks[mark] = spot
            elif spot in uniques and is_wide(uniques[spot]):
                marks[folded(value)] = spot
        return marks

    def _resource(self, attempt: Attempt) -> Resource:
        node = attempt.draft.node
        kind = str(node.makes or node.subject)
        noun = self._inventory.noun(kind)
        fields = sent_fields(attempt.binding.inputs, noun)
        answered = answered_fields(attempt.exchange, noun, self.marks(attempt))
        fields |= answered or (self._named_row(attempt) if node.makes else {})
        for name in node.keys if node.chooses_key else ():
            value = attempt.binding.inputs.path[name]
            fields[CHOSEN + node.path_needs[name].place] = Held(value, "sent", ("path", name))
        return Resource(kind, fields, "unproved", attempt)

    def _named_row(self, attempt: Attempt) -> Fields:
        """A link between two rows of the run's own, with no key of its own, goes by the other's."""
        picks, kind = attempt.binding.picks, str(attempt.draft.node.makes)
        named = [(spot, pick) for spot, pick in picks.items() if spot[0] == "body" and pick.proved]
        under_own = any(spot[0] == "path" and pick.proved for spot, pick in picks.items())
        if len(named) != 1 or not under_own or not attempt.succeeded or self.marks(attempt):
            return {}
        [(spot, pick)], place = named, self._routes.key_need(kind)[0].place
        fits = place and unguessable(self._serials, pick.value)
        return {CHOSEN + place: Held(pick.value, "sent", spot)} if fits else {}

    def _is_chosen(self, resource: Resource, name: str) -> bool:
        """Whether a field holds a value that the request gave, and that no other row has."""
        if not name:
            return False
        attempt, held = resource.source, resource.fields[name]
        binding, value = attempt.binding, folded(held.value)
        need, _ = self._routes.key_need(resource.kind)
        if held.origin == "sent" and names_an_id(need.name) and not self._is_id(resource, name):
            return False  # a name is unique, but this path wants an ID
        if any(mark in value for mark in self.marks(attempt)):
            return True
        if any(folded(binding.inputs.get(spot)) == value for spot in binding.absent):
            return True
        # A membership goes by the key of the user, who is the run's own.
        named = self._graph.named_kinds(need.name, attempt.draft.node.operation.path)
        for spot, pick in binding.picks.items():
            if pick.proved and folded(pick.value) == value:
                if name.startswith(CHOSEN) and spot == held.at:
                    return True
                if pick.resource.kind != resource.kind and pick.resource.kind in named:
                    return True
        return False

    def _is_surely_chosen(self, resource: Resource, reads: _Reads) -> bool:
        """A server may ignore an `id` in the body and give its own, which only a list shows."""
        name = self._likeliest(resource, reads)
        if not self._is_chosen(resource, name):
            return False
        return name not in IDS or resource.fields[name].origin != "sent"

    def _is_id(self, resource: Resource, name: str) -> bool:
        noun = "".join(self._inventory.noun(resource.kind))
        need, _ = self._routes.key_need(resource.kind)
        pointed = bool(need.pointer) and resource.fields[name].at == need.pointer
        named = name == plain(need.name) or name.removeprefix(noun) in (*IDS, LOCATION)
        return named or pointed or name.startswith(CHOSEN)

    def _likeliest(self, resource: Resource, reads: _Reads) -> str:
        """The field that is the key, as far as names tell. What was merely sent is none."""
        need, numeric = self._routes.key_need(resource.kind)
        for name in self._inventory.key_fields(resource, need, numeric):
            sent = resource.fields[name].origin == "sent"
            if name not in reads.refuted and (not sent or self._is_chosen(resource, name)):
                return name
        return ""

    def _was_there(self, resource: Resource, key: str) -> bool:
        """Notes an answer that is about an old row, or about one that the request named."""
        attempt, value = resource.source, resource.fields[key].value
        noun = self._inventory.noun(resource.kind)
        for spot, pick in attempt.binding.picks.items():  # `POST /users/7/roles` only assigns one
            alike = self._inventory.noun(pick.resource.kind) == noun
            if spot[0] != "path" and alike and not pick.proved and str(pick.value) == str(value):
                resource.verdict = "assigned"
                return True
        if self._is_its_parent(resource, key):  # `POST /orders/7/lines` answers with order 7
            resource.verdict = "assigned"
            return True
        if attempt.binding.existing.has_key(key, value) and self._is_id_or_named(resource, key):
            resource.verdict = "old"
        return resource.verdict == "old"

    def _is_its_parent(self, resource: Resource, key: str) -> bool:
        parent = parent_of(resource)
        if parent is None or parent.key != _text(resource, key):
            return False
        marked = (n for n, held in parent.fields.items() if self._serials.is_ours(held.value))
        return any(n in resource.fields and _text(resource, n) == _text(parent, n) for n in marked)

    def _is_id_or_named(self, resource: Resource, name: str) -> bool:
        return self._is_id(resource, name) or name in key_names(self._graph, resource.kind)

    async def _read_back(self, resource: Resource, marks: Marks) -> _Reads:
        reads, kind = _Reads(), self._graph.kinds[resource.kind]
        await self._try_keys(resource, marks, reads)
        if kind.deleters or not marks:
            return reads
        # `POST /teams/7/boards` may make what `DELETE /boards/{id}` deletes.
        twins = [k for k in self._graph.kinds.values() if k.noun == kind.noun and k is not kind]
        twins = [k for k in twins if k.deleters and k.readers and "{" not in k.id]
        for twin in twins[:2]:
            there = _Reads()
            await self._try_keys(replace(resource, kind=twin.id), marks, there)
            if there.shown:
                resource.source.draft.node.makes = resource.kind = twin.id
                twin.makers.append(resource.source.draft.node.endpoint)
                return there
        return reads

    async def _try_keys(self, resource: Resource, marks: Marks, reads: _Reads) -> None:
        first = self._routes.read(resource)
        key_choice = range(_CANDIDATES) if first else ()
        tries = [self._routes.aim(first.endpoint, resource, n) for n in key_choice if first]
        for read in filter(None, tries):
            pick = read.key(resource)
            if pick is None or not nameable(
                pick.value, read.draft.refs[read.key_spots[-1]].pattern
            ):
                continue
            sent = resource.fields[pick.field].origin == "sent"
            own = any(mark in folded(pick.value) for mark in marks)
            if sent and not own and not self._is_chosen(resource, pick.field):
                continue
            exchange = await self._client.send(read.request, read.endpoint)
            if not 200 <= exchange.status < 300:
                continue
            if shown := self.shows(resource, exchange, marks, by_own_key=own):
                reads.key, reads.shown = pick.field, shown
                need = read.draft.refs[read.key_spots[-1]]
                self._inventory.keys[resource.kind, need.name] = pick.field
                self._guard.evidence.aliases[resource.kind, collection_of(need)] = True
                return
            row = reads.rows[pick.field] = self.row_in(resource, exchange)
            is_new = self._was_answered(resource, row) or self.ahead.saw_free(resource, pick.field)
            if self._contradicts(resource, row, marks) and not is_new:
                reads.refuted.add(pick.field)

    def shows(
        self, resource: Resource, exchange: Exchange, marks: Marks, *, by_own_key: bool
    ) -> Shown | None:
        body = exchange.json()
        shown = find_marked(body, self._inventory.noun(resource.kind), marks)
        in_text = body is ABSENT and any(mark in exchange.text.lower() for mark in marks)
        if shown is None and (by_own_key or in_text):
            return Shown(self.row_in(resource, exchange), (), "")
        return shown

    def row_in(self, resource: Resource, exchange: Exchange) -> Json:
        rows = entities(exchange.json(), self._inventory.noun(resource.kind))
        return next((row for _, row in rows), {})

    def _contradicts(self, resource: Resource, row: Json, marks: Marks) -> bool:
        """Whether a row shows the fields that were sent, with other values."""
        shown = {name: folded(value) for name, _, value in values_of(row)}
        agrees = []
        for name, spot, value in self._inventory.sent(resource):
            if name in shown and not is_secret_name(name):
                cut_short = len(shown[name]) > 3 and folded(value).startswith(shown[name])
                agrees.append(cut_short or folded(value) == shown[name])
                if spot in marks.values() and not agrees[-1] and name not in IDS:
                    return True
        return agrees.count(False) > agrees.count(True)

    def _was_answered(self, resource: Resource, row: Json) -> bool:
        """A server may respell what it is sent. Then the create's own answer shows the row so too,
        and where every old row is known, that is not one of them."""
        source = resource.source
        whole = len(list(values_of(row))) > 1 and row == self.row_in(resource, source.exchange)
        return whole and source.binding.existing.complete

    async def _look_in_list(self, resource: Resource, marks: Marks, reads: _Reads) -> _Reads:
        endpoint, listing = resource.source.draft.node.endpoint, self._routes.listing(resource)
        hopeless = self._fruitless[endpoint] >= _FRUITLESS and endpoint not in self.latest
        if listing is None or not marks:
            return reads
        # A repeated create makes two rows with one mark, and the first may be known.
        known = {r.key for r in self._inventory.of_kind[resource.kind]}

        def is_new(row: Json) -> bool:
            return bool(marked_field(row, marks)) and not known & keys_of(row)

        limit = replace(_SEARCH, pages=1) if hopeless else _SEARCH
        listed = await read_list(self._client, listing, limit, lambda p: any(map(is_new, p)))
        rows = [row for row in listed.rows if marked_field(row, marks)] if listed else []
        if not rows:
            self._fruitless[endpoint] += 1
            fields = {
                name for name, spot, _ in self._inventory.sent(resource) if spot in marks.values()
            }
            shows = listed and any(n in fields for r in listed.rows[:5] for n, _, _ in values_of(r))
            reads.missing_from_list = bool(shows)
            return reads
        answered = self._likeliest(resource, reads)
        given = str(resource.fields[answered].value) if answered else None
        row = next((r for r in rows if given in keys_of(r)), None)
        row = row or next(filter(is_new, rows), rows[0])
        if self._take_from(resource, row):
            reads = await self._read_back(resource, marks)
        reads.shown = reads.shown or Shown(row, (), marked_field(row, marks))
        return reads

    def _take_from(self, resource: Resource, row: Json) -> bool:
        """Gives a resource the key that its listed row has, unless the answer gave that too."""
        need, numeric = self._routes.key_need(resource.kind)
        listed = replace(resource, fields=fields_of(row, "listed", ()))
        keys = self._inventory.key_fields(listed, need, numeric)
        answered = self._likeliest(resource, _Reads())
        if not keys or (answered and _text(resource, answered) == _text(listed, keys[0])):
            return False
        if answered and resource.fields[answered].origin == "body":
            self._misled.add((resource.source.draft.node.endpoint, resource.fields[answered].at))
        for name in self._inventory.key_fields(resource, need, numeric):
            if name not in listed.fields:
                del resource.fields[name]
        for name, held in listed.fields.items():
            if name not in resource.fields or _text(resource, name) != str(held.value):
                resource.fields[name] = held
        resource.fields[keys[0]] = listed.fields[keys[0]]
        return True

    async def _may_be_given(self, resource: Resource, key: str, reads: _Reads) -> bool:
        attempt, held = resource.source, resource.fields[key]
        if held.origin == "sent" or not self._is_id_or_named(resource, key):
            return False
        if (attempt.draft.node.endpoint, held.at) in self._misled:
            return False
        if attempt.exchange.status == 200 and self._inventory.tells_created(attempt.draft.node):
            resource.verdict = "old"
            return False
        if unguessable(self._serials, held.value) or key == LOCATION:
            return True
        echoed = find_marked(attempt.exchange.json(), (), self.marks(attempt)) is not None
        if reads.missing_from_list and key not in reads.rows and not echoed:
            return False  # the list could have shown the mark, and this may be any number
        if attempt.binding.existing.complete or key not in reads.rows or echoed:
            return True
        return not await self._has_successor(resource, key)

    async def _has_successor(self, resource: Resource, key: str) -> bool:
        """The newest row of a sequence has none. A job's number, read as a row's, often has."""
        held, endpoint = resource.fields[key], resource.source.draft.node.endpoint
        if not str(held.value).isdecimal():
            return False
        proof, following = self.proved.get(endpoint), int(held.value) + 1
        is_alike = proof and proof.marked and proof.source == (held.origin, held.at)
        if proof and is_alike and 0 < proof.least < int(held.value):
            return False  # it is newer than rows that have shown their marks
        if any(_text(other, key) == str(following) for other, _ in self.waiting[endpoint]):
            return False
        read = self._routes.read(replace(resource, fields={key: replace(held, value=following)}))
        return read is not None and (await self._get(read)).status == 200

    def _given(self, resource: Resource, proof: Proof) -> list[Resource]:
        """It waits until another create has given another key in the same place."""
        endpoint, key = resource.source.draft.node.endpoint, proof.key
        alike = [(r, p) for r, p in self.waiting[endpoint] if p.source == proof.source]
        for other, _ in alike:
            if _text(other, key) == _text(resource, key) and _same_parent(other, resource):
                return [other]
        known = self.latest.get(endpoint)
        shown_before = known is not None and known.source == proof.source
        differing = {_text(r, key) for r in (resource, *(r for r, _ in alike)) if _counts(r, key)}
        if len(differing) < 2 and not shown_before:
            if len(self.waiting[endpoint]) < _MOST_WAITING:
                self.waiting[endpoint].append((resource, proof))
                resource.verdict = "waiting"
            return [resource]
        self._apply(proof, resource)
        if not shown_before:
            self._establish(endpoint, proof, [resource, *(other for other, _ in alike)])
        return [resource, *self._promote(endpoint, proof)]

    def _establish_if_repeated(self, resource: Resource, proof: Proof) -> list[Resource]:
        """One row may show its mark under a wrong field by chance. Two do not."""
        endpoint = resource.source.draft.node.endpoint
        earlier, first = self.latest.get(endpoint), self._first.get(endpoint, resource)
        again = earlier is not None and earlier.source == proof.source and first.key != resource.key
        self.latest[endpoint], self._first[endpoint] = proof, resource
        if endpoint not in self.proved and (again or unguessable(self._serials, resource.key)):
            self._establish(endpoint, proof, [resource, first])
        return self._promote(endpoint, proof)

    def _establish(self, endpoint: str, proof: Proof, rows: list[Resource]) -> None:
        texts = [_text(row, proof.key) for row in rows if proof.key in row.fields]
        numbers = [int(text) for text in texts if text.isdecimal()]
        proof = self.latest[endpoint] = replace(proof, least=min(numbers, default=0))
        self.proved[endpoint] = proof
        evidence = self._guard.evidence
        evidence.keys[endpoint] = proof.keys
        if numbers:
            self._guard.numbered.add(rows[0].kind)
        if proof.source[0] == "listed" and self._graph.kinds[rows[0].kind].deleters:
            marks = self.marks(rows[0].source).values()
            shown = {name for name, spot, _ in self._inventory.sent(rows[0]) if spot in marks}
            evidence.found_by_mark[endpoint] = frozenset(shown & proof.marked or shown)

    def _promote(self, endpoint: str, proof: Proof) -> list[Resource]:
        ready = [r for r, p in self.waiting[endpoint] if p.source == proof.source]
        self.waiting[endpoint] = [(r, p) for r, p in self.waiting[endpoint] if r not in ready]
        for resource in ready:
            self._apply(proof, resource)
        return ready

    def _proof(self, resource: Resource, key: str, reads: _Reads, marks: Marks) -> Proof:
        exchange, noun = resource.source.exchange, self._inventory.noun(resource.kind)
        echo = find_marked(exchange.json(), noun, marks)
        row = reads.shown.row if reads.shown else reads.rows.get(key, {})
        shown = fields_of(row, "body", ())
        given = {n: held for n, held in resource.fields.items() if held.origin != "sent"}
        differing = {
            n for n in given.keys() & shown.keys() if _text(resource, n) != str(shown[n].value)
        }
        misleading = (reads.refuted | {n for n in differing if self._is_id(resource, n)}) - {key}
        # Other routes may name the row by another of its fields, which must be known to be its.
        vouched = given.keys() if echo and exchange.status != 202 else given.keys() & shown.keys()
        others = {n for n in vouched - differing if self._is_id_or_named(resource, n)}
        sent = {name: (spot, folded(value)) for name, spot, value in self._inventory.sent(resource)}
        values = [(name, folded(value)) for name, _, value in values_of(row)]
        return Proof(
            key=key,
            keys=frozenset({key} | (others - misleading)),
            source=(resource.fields[key].origin, resource.fields[key].at),
            status=exchange.status,
            misleading=frozenset(misleading),
            echoes=echo is not None,
            marked=frozenset(n for n, text in values if any(mark in text for mark in marks)),
            witnesses=frozenset(n for n, text in values if n in sent and sent[n][1] == text),
        )

    def _fits(self, proof: Proof, resource: Resource) -> bool:
        attempt, held = resource.source, resource.fields.get(proof.key)
        if held is None or (held.origin, held.at) != proof.source:
            return False
        pattern = self._routes.key_need(resource.kind)[0].pattern
        if attempt.exchange.status != proof.status or not nameable(held.value, pattern):
            return False
        existing = attempt.binding.existing
        if existing.has_key(proof.key, held.value):
            return False
        sent = any(
            folded(value) == folded(held.value) for _, _, value in self._inventory.sent(resource)
        )
        if held.origin == "sent" or (sent and not str(held.value).isdecimal()):
            return self._is_chosen(resource, proof.key)
        marks = self.marks(attempt)
        if proof.echoes and marks and not find_marked(attempt.exchange.json(), (), marks):
            return False
        small = str(held.value).isdecimal() and int(held.value) < proof.least
        return existing.complete or not small

    def _apply(self, proof: Proof, resource: Resource) -> None:
        for name in proof.misleading:
            resource.fields.pop(name, None)
        existing = resource.source.binding.existing
        given = (n for n in proof.keys if n in resource.fields)
        keys = {n for n in given if not existing.holders(n, resource.fields[n].value)}
        keys = {n for n in keys if resource.fields[n].origin != "sent"}
        marks = self.marks(resource.source)
        keys |= {n for n, h in resource.fields.items() if any(m in folded(h.value) for m in marks)}
        keys |= {n for n in resource.fields if n.startswith(CHOSEN)}
        resource.verdict, resource.key_field = "own", proof.key
        resource.keys = frozenset({proof.key, *keys})

    async def _get(self, read: Aimed) -> Exchange:
        return await self._client.send(read.request, read.endpoint)


def _text(resource: Resource, name: str) -> str:
    return str(resource.fields[name].value)


def keys_of(row: Json) -> set[str]:
    fields: Fields = fields_of(row, "listed", ())
    return {key_of(row), *(str(fields[name].value) for name in IDS if name in fields)}


def _counts(resource: Resource, key: str) -> bool:
    """An answer that repeats an ID of its request may differ each time, and still be no key."""
    picks = resource.source.binding.picks.values()
    return all(str(pick.value) != _text(resource, key) for pick in picks)


def _same_parent(one: Resource, other: Resource) -> bool:
    return one.source.binding.inputs.path == other.source.binding.inputs.path
