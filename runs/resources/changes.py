"""Checks the promise: reads a sample of rows and settings before a run writes, and again after."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import anyio

from ...core.exchange import GONE, Request
from ...core.ledger import loaded
from ...core.operation import Json
from ...core.run import Change
from ...core.text import counted, cut
from ...fuzzer.graph import Node
from ...fuzzer.graph.entities import entities
from ...fuzzer.graph.words import words
from ...fuzzer.wire import Unsendable, encode
from ...target.identity import Identity
from ..ledger.pages import Listed, identity_of, is_full_page, read_list
from ..ledger.rows import is_tombstone, key_of
from .census import SAMPLE, Reading
from .dispatcher import Dispatcher
from .draft import Attempt, Draft, Resource
from .inventory import listed_row
from .routes import Aimed, listing_of

_ROWS_READ = 3  # of each list, one by one and with their children
_MOST_READS = 150
_DEEPEST = 3
_MOST_CHANGES = 200
_LONGEST_VALUE = 200
_SUSPECTS = 5
_TICK = 1.1  # seconds: long enough for a clock or an age in seconds to move
# These move too seldom to be caught at it, and say only that something else has.
STAMP = re.compile(
    r"(?i)updated|modified|last.?(seen|used|access|activ|login|check|request)|seen.?at|ago$|etag"
    r"|uptime|(^|\.)(now|time|timestamp|age|request.?id|trace.?id)$"
)
_PAIR = re.compile(r'"([^"]+)": ([^,{}]*)')
_NOTHING = "(nothing)"

Values = dict[str, str]  # JSON text, by dotted field


@dataclass(frozen=True)
class _Object:
    """A setting, or one row."""

    endpoint: str
    request: Request
    kind: str
    key: str
    before: Json
    user: Identity


@dataclass(frozen=True)
class _Difference:
    target: str
    kind: str
    key: str
    field: str  # empty when the whole row is gone
    before: str
    after: str

    def is_all_about(self, nouns: Collection[str]) -> bool:
        """For a list of objects, it goes by those of their fields that differ."""
        pairs = set(_PAIR.findall(self.before)) ^ set(_PAIR.findall(self.after))
        names = [f"{self.field} {name}" for name, _ in pairs] or [self.field]
        return all(any(word in nouns for word in words(name)) for name in names)


@dataclass
class _Look:
    """One reading of all that is watched. A row that is gone has None."""

    rows: dict[tuple[str, str], Values | None]  # by target and key
    failed: set[str]


class Watch:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.watched = 0
        self.unread: set[str] = set()  # targets that could be read before, and not after
        self._dispatcher = dispatcher
        self._latest: dict[str, Listed] = {}  # each list as it was read last, by target
        self._objects: dict[str, _Object] = {}
        self._kinds: dict[str, str] = {}  # of each list, by target

    async def add_setting(self, draft: Draft) -> None:
        try:
            request = encode(draft.node.operation, draft.inputs)
        except Unsendable:
            return
        if draft.node.endpoint in self._dispatcher.known.allowed:
            await self._add(draft.node.endpoint, request, draft.node.operation.path, "")

    async def take_census(self, nodes: Sequence[Node], *, thorough: bool) -> None:
        """Reads the lists that have worked and, if `thorough`, a few rows and their children."""
        dispatcher = self._dispatcher
        for node in nodes:
            attempt = dispatcher.known.reached.get(node.endpoint)
            if attempt and attempt.succeeded and (node.lists or (thorough and _has_rows(attempt))):
                aimed = Aimed(attempt.draft, attempt.binding, attempt.exchange.request)
                limit = SAMPLE if thorough else replace(SAMPLE, pages=1)
                kind = node.lists or node.operation.path
                listing, client = listing_of(dispatcher.graph, aimed), dispatcher.client
                await dispatcher.census.take(kind, listing, limit)
                for user in client.cast if thorough else ():
                    with client.acting(user):
                        await dispatcher.census.take(kind, listing, limit)
        parents = [row for kind in list(dispatcher.inventory.seen) for row in self._sample(kind)]
        for _ in range(_DEEPEST if thorough else 0):
            children: list[Resource] = []
            for row in parents:
                if len(self._objects) + len(dispatcher.census.readings) < _MOST_READS:
                    children += await self._descend(row)
            parents = children

    def _sample(self, kind: str) -> list[Resource]:
        known = kind in self._dispatcher.graph.kinds
        return list(self._dispatcher.inventory.seen[kind])[:_ROWS_READ] if known else []

    async def _descend(self, row: Resource) -> list[Resource]:
        dispatcher, children = self._dispatcher, []
        if read := dispatcher.routes.read(row):
            await self._add(read.endpoint, read.request, row.kind, row.key)
        for kind in dispatcher.graph.kinds.values():
            if kind.id.rpartition("/")[0] != f"{row.kind}/{{}}" or not kind.listers:
                continue
            aimed = next(dispatcher.routes.each(kind.listers[:1], row), None)
            if aimed is None:
                continue
            source = replace(row.source, draft=aimed.draft, binding=aimed.binding)
            for entity in (await dispatcher.existing_rows(kind.id, aimed))[:_ROWS_READ]:
                children.append(listed_row(kind.id, entity, (), source))
        return children

    async def _add(self, endpoint: str, request: Request, kind: str, key: str) -> None:
        if request.target not in self._objects:
            user = self._dispatcher.client.actor_for(endpoint)
            exchange = await self._dispatcher.client.send(request, endpoint, user)
            if exchange.status == 200 and isinstance(body := exchange.json(), dict):
                self._objects[request.target] = _Object(endpoint, request, kind, key, body, user)

    async def changes(
        self, kinds: Collection[str] | None = None, but: Collection[str] = ()
    ) -> list[Change]:
        """What differs now, of all that is watched or of these kinds and paths. Leaves out fields
        with any of the words `but` in their names."""
        before = self._before(kinds)
        after = await self._look(kinds)
        found = [it for it in self._differences(before, after) if not it.is_all_about(but)]
        if found:  # what moves by itself, or because it is read, will have moved again
            await anyio.sleep(_TICK)
            again = await self._look(kinds)
            moving = {(d.kind, d.field) for d in self._differences(after, again)}
            moving |= {(d.kind, d.field) for d in self._differences(again, after)}
            lasting = {(d.target, d.key, d.field) for d in self._differences(before, again)}
            found = [d for d in found if (d.kind, d.field) not in moving]
            found = [d for d in found if (d.target, d.key, d.field) in lasting]
        if kinds is None:
            compared = (place for place in before.rows if place in after.rows)
            self.watched = len({(self._kind_of(target), key) for target, key in compared})
            self.unread = after.failed
        # A row shows the same change in its list and in its own read.
        # Other users may have it in their lists too, or have another row with that key.
        distinct = {(d.kind, d.key, d.field, d.before, _user_in(d.target)): d for d in found[::-1]}
        return [self._change(d) for d in reversed(distinct.values())][:_MOST_CHANGES]

    def side_effects(self) -> Iterator[str]:
        """After `changes`: the lists that have grown, where the ledger knows of no row left."""
        dispatcher, ledger = self._dispatcher, self._dispatcher.ledger
        left = {entry.table for entry in ledger.entries.values()}
        left |= {table for table, _ in ledger.unknown}
        explained = {ledger.tables[name].noun for name in left}
        for endpoint, noun in dispatcher.may_make.items():
            yield f"perhaps a {noun} from each {endpoint}: their list is too long to tell"
        # A route that asks a model counts as a read, but an application may keep the conversation.
        asked = any(it.draft.node.asks_a_model for it in dispatcher.known.reached.values())
        may_have_grown = dispatcher.accepted_writes or asked
        for target, reading in self._readings(None).items() if may_have_grown else ():
            before, after = reading.listed, self._latest.get(target)
            if after is None or dispatcher.inventory.noun(reading.kind) in explained:
                continue
            known = set(map(identity_of, before.rows))
            added = [row for row in after.rows if identity_of(row) not in known]
            more = (
                min(len(added), len(after.rows) - len(before.rows))
                if before.complete or before.ended
                else 0
            )
            if not before.complete and before.total is not None and after.total is not None:
                more = after.total - before.total
            why = "a request made them on the side, or somebody else did"
            if added and all(map(is_tombstone, added)):
                why = "a DELETE only marks them as deleted"
            if more > 0:
                yield f"{counted(more, 'more row')} in GET {target}: {why}"

    def _readings(self, kinds: Collection[str] | None) -> dict[str, Reading]:
        readings = (r for r in self._dispatcher.census.readings.values() if r.lasting)
        chosen = (r for r in readings if kinds is None or (r.kind in kinds and r.listed.rows))
        # A throwaway user is gone by the end.
        by_target = {_target_of(it): it for it in chosen if not it.user.is_throwaway}
        self._kinds |= {target: reading.kind for target, reading in by_target.items()}
        return {t: reading for t, reading in by_target.items() if t not in self._objects}

    def _chosen(self, kinds: Collection[str] | None) -> list[_Object]:
        lasting = (o for o in self._objects.values() if not o.user.is_throwaway)
        return [o for o in lasting if kinds is None or o.kind in kinds]

    def _before(self, kinds: Collection[str] | None) -> _Look:
        look = _Look({}, set())
        for target, reading in self._readings(kinds).items():
            look.rows |= self._keyed(target, reading.listed.rows)
        for thing in self._chosen(kinds):
            look.rows[thing.request.target, thing.key] = self._values_of(thing, thing.before)
        return look

    async def _look(self, kinds: Collection[str] | None) -> _Look:
        look, client = _Look({}, set()), self._dispatcher.client

        async def read_rows(item: tuple[str, Reading]) -> None:
            target, reading = item
            # A page more than before, since rows that were left may have pushed old ones on.
            pages = SAMPLE.pages + 1 if len(reading.listed.rows) > 1 else 2
            limit = replace(SAMPLE, pages=pages, rows=len(reading.listed.rows) + SAMPLE.rows)
            with client.acting(reading.user):
                listed = await read_list(client, reading.listing, limit, place=reading.listed.place)
            if listed is None:
                look.failed.add(target)
                return
            rows = self._keyed(target, listed.rows)
            old = self._keyed(target, reading.listed.rows)
            self._latest[target] = listed
            # A log that shows only its latest entries drops old ones to make room for the run's.
            is_window = bool(rows.keys() - old.keys()) and is_full_page(len(listed.rows))
            for place in old:
                if place in rows or (listed.complete and not is_window):
                    look.rows[place] = rows.get(place)

        async def read_object(thing: _Object) -> None:
            target = thing.request.target
            exchange = await client.send(thing.request, thing.endpoint, thing.user)
            if exchange.status == 200:
                look.rows[target, thing.key] = self._values_of(thing, exchange.json())
            elif exchange.status in GONE:
                look.rows[target, thing.key] = None
            else:
                look.failed.add(target)

        # In the order of the first reading, so that a counter of reads moves as it did then.
        await self._dispatcher.each(self._readings(kinds).items(), read_rows)
        await self._dispatcher.each(self._chosen(kinds), read_object)
        return look

    def _keyed(self, target: str, rows: list[Json]) -> dict[tuple[str, str], Values | None]:
        keys = Counter(map(key_of, rows))
        keyed: dict[tuple[str, str], Values | None] = {}
        for row in rows:
            values, key = self._flat(row), key_of(row)
            # A row with no key of its own is known by all that it holds.
            keyed[target, key if key and keys[key] == 1 else json.dumps(values)] = values
        return keyed

    def _values_of(self, thing: _Object, body: Json) -> Values:
        rows = [row for _, row in entities(body, self._dispatcher.inventory.noun(thing.kind))]
        is_row = len(rows) == 1 and thing.key and key_of(rows[0]) == thing.key
        return self._flat(rows[0] if is_row else body)

    def _flat(self, value: Json, name: str = "") -> Values:
        if isinstance(value, dict) and value and name.count(".") < 8:
            inner = ((f"{name}.{key}" if name else key, item) for key, item in value.items())
            flat = (self._flat(item, field) for field, item in inner if not STAMP.search(field))
            return {field: text for values in flat for field, text in values.items()}
        if isinstance(value, list):  # in any order, and without rows that the run has left there
            items = (self._flat(item) for item in value)
            texts = (one.get("") or _object_text(one) for one in items)
            kept = sorted(text for text in texts if not self._dispatcher.serials.is_ours(text))
            return {name: f"[{', '.join(kept)}]"}
        return {name: json.dumps(value, ensure_ascii=False, default=str)}

    def _differences(self, one: _Look, other: _Look) -> Iterator[_Difference]:
        for (target, key), old in one.rows.items():
            if old is None or (target, key) not in other.rows:
                continue
            new, kind = other.rows[target, key], self._kind_of(target)
            if new is None:
                yield _Difference(target, kind, key, "", "there", "gone")
                continue
            for field in (field for field in {**old, **new} if old.get(field) != new.get(field)):
                values = old.get(field, _NOTHING), new.get(field, _NOTHING)
                yield _Difference(target, kind, key, field, *values)

    def _kind_of(self, target: str) -> str:
        return self._objects[target].kind if target in self._objects else self._kinds[target]

    def _change(self, difference: _Difference) -> Change:
        noun = " ".join(self._dispatcher.inventory.noun(difference.kind)) or "row"
        key, field = difference.key, difference.field
        row = f"{noun} {cut(key, _LONGEST_VALUE)}" if key else ""
        return Change(
            target=difference.target,
            what=_text(": ".join(filter(None, [row, field])) or "the whole object"),
            before=_text(cut(difference.before, _LONGEST_VALUE)),
            after=_text(cut(difference.after, _LONGEST_VALUE)),
            requests=self._suspects(difference),
        )

    def _suspects(self, difference: _Difference) -> list[str]:
        """The accepted writes that named the row come first, then those nearest to it."""
        path = re.split("[? ]", difference.target)[0]
        noun = set(self._dispatcher.inventory.noun(difference.kind) or words(path))

        def distance(write: Attempt) -> tuple[bool, bool, bool, bool]:
            node, picks = write.draft.node, write.binding.picks.values()
            kin = [pick for pick in picks if pick.resource.kind == difference.kind]
            return (
                not any(p.resource.key == difference.key and not p.proved for p in kin),
                not write.exchange.request.target.startswith(path.rstrip("/")),
                not (kin or noun & set(words(node.operation.path))),
                any(spot[0] == "path" for spot in write.binding.picks),
            )

        writes = sorted(self._dispatcher.accepted_writes.values(), key=distance)
        near = [write for write in writes if not all(distance(write)[:3])] or writes
        requests = (write.exchange.request for write in near)
        lines = (cut(f"{r.method} {r.target}", _LONGEST_VALUE) for r in requests)
        return list(dict.fromkeys(lines))[:_SUSPECTS]


def _has_rows(read: Attempt) -> bool:
    """For a list that is not named like one, such as `/ip-pool`."""
    body = read.exchange.json()
    return isinstance(body, list) and any(isinstance(it, dict) and key_of(it) for it in body[:1])


def _object_text(values: Values) -> str:
    return "{" + ", ".join(f'"{name}": {text}' for name, text in sorted(values.items())) + "}"


def _text(text: str) -> str:
    """Half a surrogate pair cannot be stored."""
    return text.encode(errors="backslashreplace").decode()


def _target_of(reading: Reading) -> str:
    target = loaded(reading.listing.request).target
    return f"{target} as {reading.user.name}" if reading.user.name else target


def _user_in(target: str) -> str:
    return target.partition(" as ")[2]
