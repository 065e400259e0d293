"""The resources that the run has made or seen, for requests to use."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from ...core.case import Spot, Tier
from ...core.operation import Json
from ...fuzzer.graph import Effect, Graph, Need, Node
from ...fuzzer.graph.entities import (
    CHOSEN,
    IDS,
    Fields,
    Held,
    entities,
    fields_of,
    key_fields,
    linked_key,
    mapped_rows,
)
from ...fuzzer.graph.words import KEY_WORDS, Words, is_plural, plain, words
from ..ledger.ledger import Ledger
from ..ledger.rows import slugs
from ..ledger.serials import nameable
from .draft import Attempt, Pick, Resource
from .keys import (
    NEW_KEYS,
    answered_fields,
    is_name,
    key_names,
    sent_fields,
    target_of,
    target_spot,
    used_by,
)
from .overlap import sent_values

_SEEN_PER_KIND, _MOST_ROWS = 12, 1000


class Inventory:
    def __init__(self, graph: Graph, ledger: Ledger) -> None:
        self.graph = graph
        self.serials = ledger.serials
        self.own: dict[Resource, None] = {}  # proved and not yet deleted, oldest first
        self.of_kind: dict[str, dict[Resource, None]] = defaultdict(dict)  # the same
        self.roles: dict[tuple[str, str], Resource] = {}  # by kind and by what it is kept for
        self.seen: dict[str, deque[Resource]] = defaultdict(lambda: deque(maxlen=_SEEN_PER_KIND))
        self.keys: dict[tuple[str, str], str] = {}  # the field that a read proved to be the key
        self.accepted: set[tuple[str, str, str]] = set()  # kind, place and field, in a 2xx's path
        self.says_created: set[str] = set()  # endpoints whose 200 means "already there"
        self.samples: dict[str, Resource] = {}  # one that each create made, gone or not
        self._ledger = ledger
        self._by_key: dict[tuple[str, str, str], Resource] = {}

    def noun(self, kind: str) -> Words:
        return self.graph.kinds[kind].noun if kind in self.graph.kinds else ()

    def usable(self, kind: str) -> list[Resource]:
        fit = (r for r in self.of_kind[kind] if not r.retired and not r.source.guest)
        own = islice(fit, _SEEN_PER_KIND)
        return [*own, *(r for r in self.seen[kind] if not any(a.gone for a in r.lineage()))]

    def sent(self, resource: Resource) -> list[tuple[str, Spot, Json]]:
        """The fields that its create gave a resource."""
        return list(sent_values(resource.source.binding.inputs, self.noun(resource.kind)))

    def key_fields(self, resource: Resource, need: Need, numeric: bool) -> list[str]:
        ranked = key_fields(need, self.noun(resource.kind), resource.fields, numeric)
        if need.spelled_as or need.pattern:
            return ranked
        if not numeric and not ranked:  # a value of the run's own can name nothing else
            ranked = [n for n, held in resource.fields.items() if self.serials.is_ours(held.value)]
        proved = self.keys.get((resource.kind, need.name))
        return [proved, *(f for f in ranked if f != proved)] if proved in ranked else ranked

    def displaced(self, resource: Resource, need: Need) -> bool:
        """Whether a read wanted another key than a long ID, which other routes may still want."""
        named = key_fields(need, self.noun(resource.kind), resource.fields, False)[:1]
        proved = self.keys.get((resource.kind, need.name))
        long = all(len(str(resource.fields[name].value)) >= 20 for name in named)
        return proved is not None and bool(named) and named != [proved] and long

    def mentions(self, need: Need) -> Iterator[Pick]:
        """Keys held by other resources, as a flow run holds its `state_id`."""
        noun, said = self.noun(need.kinds[0]) if need.kinds else (), words(need.name)
        if len(said) == 1 and said[0] in KEY_WORDS:
            names = ["".join(noun[start:] + said) for start in range(len(noun))]
        else:
            names = ["".join(said) + ending for ending in ("", "id", "name", "login")]
        others = [*self.roles.values(), *(r for seen in self.seen.values() for r in seen)]
        for name in names:
            for resource in (r for r in others if not r.gone):
                short = name.removeprefix("".join(self.noun(resource.kind)))
                field = name if name in resource.fields else short
                if field in resource.fields:
                    yield Pick(resource, field, sure=False)

    def known_good(self, attempt: Attempt, spot: Spot) -> bool:
        """Whether a key like the one at `spot` has been accepted in that place before."""
        return _use(attempt, spot) in self.accepted

    def observe(self, attempt: Attempt) -> Resource | None:
        """Learns from a 2xx answer. Returns a row that may now be there under another key."""
        node = attempt.draft.node
        if node.effect is not Effect.DELETE and attempt.exchange.body not in (b"[]", b"null"):
            self.accepted.update(filter(None, (_use(attempt, s) for s in attempt.binding.picks)))
        if attempt.exchange.status == 201:
            self.says_created.add(node.endpoint)
        if node.effect is Effect.ACTION and not node.makes:
            self._note_answer(attempt)
        target, used = target_of(attempt), used_by(attempt.draft, attempt.binding)
        if used and attempt.draft.one_shot:
            used.retired = True
        if used and used is not target and node.effect is Effect.ACTION:
            used.writes.append(attempt)
        renamed = None
        if target is None or not node.writes:
            return None
        if node.effect is Effect.DELETE and node.subject:
            if attempt.guest and target.user != attempt.user:
                return None  # it may have found nothing, which only the owner can see
            if target.kind == node.subject or node.endpoint in self._deleters(target):
                self.forget(target, deleted=True)
        elif node.effect is not Effect.CREATE:
            target.writes.append(attempt)
            renamed = self._renamed(target, attempt)
        return renamed

    def _note_answer(self, attempt: Attempt) -> None:
        """What an action answers with, such as a `receipt_id`, may be what a read takes."""
        path = attempt.draft.node.operation.path
        if path not in self.graph.kinds and not self.seen[path]:
            for at, entity in islice(entities(attempt.exchange.json(), ()), 1):
                fields = fields_of(entity, "body", at)
                self.seen[path].append(Resource(path, fields, "unproved", attempt))

    def _deleters(self, resource: Resource) -> list[str]:
        return self.graph.kinds[resource.kind].deleters if resource.kind in self.graph.kinds else []

    def add(self, resource: Resource) -> Resource:
        """Takes in a proved resource. Returns the earlier one, if it is the same row."""
        known = self._by_key.setdefault(_identity(resource), resource)
        self.own[known] = self.of_kind[known.kind][known] = None
        draft = resource.source.draft
        is_plain = draft.case.tier is Tier.HAPPY and not resource.source.guest
        if known is resource and is_plain and not resource.retired:
            self.samples[draft.node.endpoint] = resource
        return known

    def forget(self, resource: Resource, *, deleted: bool = False) -> None:
        """It is gone, or no longer the run's to delete."""
        resource.gone = True
        self.own.pop(resource, None)
        self.of_kind[resource.kind].pop(resource, None)
        if self._by_key.get(_identity(resource)) is resource:
            del self._by_key[_identity(resource)]
        if resource.entry:
            self._ledger.deleted(resource.entry, check=deleted)

    def release(self, role: str) -> None:
        """The next request in this role gets a new resource."""
        for key in [key for key in self.roles if key[1] == role]:
            del self.roles[key]

    def _renamed(self, target: Resource, attempt: Attempt) -> Resource | None:
        """The server may or may not have taken a new key, so clean-up tries both."""
        node, binding = attempt.draft.node, attempt.binding
        sent = sent_fields(binding.inputs, self.noun(node.subject or target.kind))
        names = key_names(self.graph, target.kind) & sent.keys() & target.fields.keys()
        renamed = {
            name: sent[name]
            for name in (names if node.effect is Effect.UPDATE else ())
            if str(sent[name].value) != str(target.fields[name].value)
        }
        old = binding.picks[target_spot(node, attempt.draft.refs)]
        for name in sent.keys() & NEW_KEYS if is_name(old) else ():
            same = (n for n, held in target.fields.items() if held.value == old.value)
            renamed |= dict.fromkeys(same, sent[name])
        renamed = {
            name: replace(held, at=())
            for name, held in renamed.items()
            if held.at in binding.absent or self.serials.is_ours(held.value)
        }
        if node.effect is Effect.UPDATE:
            renamed |= self._key_made_from(sent, target, attempt)
        if not renamed or not target.own:
            return None
        target.retired = True
        fields = {n: held for n, held in target.fields.items() if not n.startswith("@")} | renamed
        key = target.key_field if target.key_field in fields else next(iter(renamed))
        keys = target.keys | renamed.keys()
        return replace(target, fields=fields, keys=keys, key_field=key, entry=None, tentative=True)

    def _key_made_from(self, sent: Fields, target: Resource, attempt: Attempt) -> Fields:
        """The new key that an update answers with, if it is a free slug of a sent value."""
        name, existing = target.key_field, attempt.binding.existing
        held = answered_fields(attempt.exchange, self.noun(target.kind), {}).get(name)
        if held is None or str(held.value) == target.key or not nameable(held.value):
            return {}
        was_free = existing.complete and not existing.has_key(name, held.value)
        is_slug = any(slugs(held.value) & slugs(other.value) for other in sent.values())
        return {name: replace(held, at=())} if is_slug and was_free else {}

    def put_at_free_key(self, attempt: Attempt) -> Resource | None:
        """A PUT that was meant to find nothing may have made a row. It must have passed the guard,
        which lets it go only to a key that was free."""
        node, target = attempt.draft.node, target_of(attempt)
        if node.operation.method != "PUT" or node.makes or not node.subject:
            return None
        if target is not None and not (target.own and target.gone):
            return None
        fields: Fields = {}
        for name in node.keys:
            value = attempt.binding.inputs.path[name]
            if not isinstance(value, str | int) or not nameable(value):
                return None
            fields[CHOSEN + node.path_needs[name].place] = Held(value, "sent", ("path", name))
        row = Resource(node.subject, fields, "own", attempt, retired=True, tentative=True)
        row.keys, row.key_field = frozenset(fields), next(reversed(fields))
        return row

    def marked(self, fields: Fields) -> bool:
        return any(self.serials.is_ours(held.value) for held in fields.values())

    def tells_created(self, node: Node) -> bool:
        """Whether it answers 201 when it creates, and something else when it does not."""
        responses = node.operation.responses
        return node.endpoint in self.says_created or {"200", "201"} <= responses.keys()

    def rows_in(self, read: Attempt, kind: str) -> list[Resource]:
        body, noun = read.exchange.json(), self.noun(kind)
        shown = list(islice(entities(body, noun), _MOST_ROWS))
        if read.draft.node.lists and len(shown) == 1:
            shown = list(mapped_rows(body, noun)) or shown
        rows = [listed_row(kind, entity, at, read) for at, entity in shown]
        for row, (at, entity) in zip(rows, shown, strict=True):
            row.fields |= {} if row.fields.keys() & IDS else linked_key(entity, noun, at)
        return rows

    def look(self, attempt: Attempt, *, even_own: bool = False) -> list[Resource]:
        """Remembers what a read revealed, and returns all of it."""
        node = attempt.draft.node
        kind = node.lists or node.subject or node.operation.path
        found = self.rows_in(attempt, kind)
        ours = {resource.key for resource in self.of_kind[kind]}
        known = {resource.key for resource in self.seen[kind]}
        for resource in found:
            is_ours = resource.key in ours or (not even_own and self.marked(resource.fields))
            if is_ours or not resource.fields or resource.key in known:
                continue
            if len(self.seen[kind]) < _SEEN_PER_KIND:
                known.add(resource.key)
                self.seen[kind].append(resource)
        return found


def listed_row(kind: str, entity: Json, at: Spot, source: Attempt) -> Resource:
    keys = entity if isinstance(entity, dict) else {}
    single = (key for key in keys if not isinstance(keys[key], list) and not is_plural(key))
    row = Resource(kind, fields_of(entity, "body", at), "old", source)
    row.names = frozenset({*map(plain, single), *row.fields})
    return row


def _identity(resource: Resource) -> tuple[str, str, str]:
    source = resource.source
    parents = [v for n, v in source.binding.inputs.path.items() if n not in source.draft.node.keys]
    return resource.kind, repr([source.user, *parents]), resource.key


def _use(attempt: Attempt, spot: Spot) -> tuple[str, str, str] | None:
    need, pick = attempt.draft.refs.get(spot), attempt.binding.picks[spot]
    return (pick.resource.kind, need.place, pick.field) if need and need.place else None
