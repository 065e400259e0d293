"""The resources that the run has made or seen."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace

from ...core.case import Spot, Tier
from ...fuzzer.graph import Effect, Graph, Need, Node
from ...fuzzer.graph.entities import CHOSEN, Fields, Held, entities, fields_of, key_fields
from ...fuzzer.graph.words import KEY_WORDS, Words, words
from .draft import Attempt, Pick, Resource
from .fields import answered_fields, sent_fields
from .keys import NEW_KEYS, is_name, key_names, primary_key, target_of, target_spot
from .serials import Serials

_SEEN_PER_KIND, _FOREIGN_KEYS = 12, 5000


class World:
    def __init__(self, graph: Graph, serials: Serials) -> None:
        self.graph = graph
        self.serials = serials
        self.own: dict[Resource, None] = {}  # not yet deleted, oldest first
        self.roles: dict[tuple[str, str], Resource] = {}  # by kind and by what it is kept for
        self.seen: dict[str, deque[Resource]] = defaultdict(lambda: deque(maxlen=_SEEN_PER_KIND))
        self.foreign: dict[str, set[str]] = defaultdict(set)  # keys that were there before
        self.keys: dict[tuple[str, str], str] = {}  # the field that a read proved to be the key
        self.disowned: set[tuple[str, str]] = set()  # old rows that a create answers with
        self.accepted: set[tuple[str, str, str]] = set()  # kind, place and field, in a 2xx's path
        self.says_created: set[str] = set()  # endpoints whose 200 means "already there"
        self.untracked: Counter[str] = Counter()  # creates whose result has no known key
        self.samples: dict[str, Resource] = {}  # one that each create made, gone or not
        self._by_key: dict[tuple[str, str, str], Resource] = {}

    def noun(self, kind: str) -> Words:
        return self.graph.kinds[kind].noun if kind in self.graph.kinds else ()

    def usable(self, kind: str) -> list[Resource]:
        own = [r for r in self.own if r.kind == kind and not r.retired]
        return [*own, *(r for r in self.seen[kind] if not any(a.gone for a in r.lineage()))]

    def key_fields(self, resource: Resource, need: Need, numeric: bool) -> list[str]:
        ranked = key_fields(need, self.noun(resource.kind), resource.fields, numeric)
        if not numeric and not ranked:  # a value of the run's own can name nothing else
            ranked = [n for n, held in resource.fields.items() if self.serials.marks(held.value)]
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
        bare = len(said) == 1 and said[0] in KEY_WORDS
        names = ["".join(noun[start:] + said) for start in range(len(noun))] * bare
        names += ["".join(said) + ending for ending in ("", "id", "name", "login")] * (not bare)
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
        """Learns from a 2xx answer. Returns the resource that it created, if it did."""
        node = attempt.draft.node
        if node.effect is not Effect.DELETE and attempt.exchange.body not in (b"[]", b"null"):
            self.accepted.update(filter(None, (_use(attempt, s) for s in attempt.binding.picks)))
        if not node.writes:
            return None
        target = target_of(attempt)
        if target and node.effect is Effect.DELETE and node.subject:
            if target.kind == node.subject or node.endpoint in self._deleters(target):
                self.forget(target)
        elif target and node.effect is not Effect.CREATE:
            target.writes.append(attempt)
            self._follow_rename(target, attempt)
        if target and attempt.draft.one_shot:
            target.retired = True
        updates = node.chooses_key and target and target.kind == node.makes and not target.gone
        return self._created(attempt) if node.makes and not updates else None

    def _deleters(self, resource: Resource) -> list[str]:
        return self.graph.kinds[resource.kind].deleters if resource.kind in self.graph.kinds else []

    def forget(self, resource: Resource) -> None:
        resource.gone = True
        self.own.pop(resource, None)
        self._by_key.pop(self._identity(resource), None)

    def disown(self, resource: Resource) -> None:
        self.disowned.add((resource.source.draft.node.endpoint, primary_key(resource.fields)))
        self.forget(resource)

    def knows(self, found: Resource) -> bool:
        key = primary_key(found.fields)
        return any(r.kind == found.kind and primary_key(r.fields) == key for r in self.own)

    def release(self, role: str) -> None:
        """The next request in this role gets a new resource."""
        self.roles = {key: kept for key, kept in self.roles.items() if key[1] != role}

    def _follow_rename(self, target: Resource, attempt: Attempt) -> None:
        """The server may or may not have taken a new key, so clean-up tries both."""
        sent = sent_fields(attempt, self.noun(attempt.draft.node.subject or target.kind))
        renamed = {
            name: replace(sent[name], at=())
            for name in key_names(self.graph, target.kind) & sent.keys() & target.fields.keys()
            if str(sent[name].value) != str(target.fields[name].value)
        }
        if attempt.draft.node.effect is not Effect.UPDATE:
            renamed = {}
        old = attempt.binding.picks[target_spot(attempt.draft.node, attempt.draft.refs)]
        for name in sent.keys() & NEW_KEYS if is_name(old) else ():
            same = (n for n, held in target.fields.items() if held.value == old.value)
            renamed |= dict.fromkeys(same, replace(sent[name], at=()))
        if renamed and target.own:
            target.retired = True
            kept = {n: held for n, held in target.fields.items() if not n.startswith("@")}
            self.own[replace(target, fields=kept | renamed)] = None

    def _created(self, attempt: Attempt) -> Resource | None:
        node, exchange, kind = attempt.draft.node, attempt.exchange, str(attempt.draft.node.makes)
        if exchange.status == 201:
            self.says_created.add(node.endpoint)
        fields = sent_fields(attempt, self.noun(kind))
        if "id" in fields and exchange.body and not self.serials.marks(fields["id"].value):
            del fields["id"]  # most servers ignore it, and it may then be another row's
        fields |= answered_fields(exchange, self.noun(kind), self.marked)
        for name in node.keys if node.chooses_key else ():
            value = attempt.binding.inputs.path[name]
            fields[CHOSEN + node.path_needs[name].place] = Held(value, "sent", ("path", name))
        resource = Resource(kind, fields, self._is_new(attempt, fields), attempt)
        identity = self._identity(resource)
        if identity in self._by_key:
            return self._by_key[identity]
        if not resource.own:
            self.seen[kind].append(resource)
        elif not identity[2]:
            self.untracked[node.endpoint] += 1
            self.seen[kind].append(resource)
        else:
            self.own[resource] = None
            self._by_key[identity] = resource
            if attempt.draft.case.tier is Tier.HAPPY:
                self.samples[node.endpoint] = resource
        return resource

    def marked(self, fields: Fields) -> bool:
        return any(self.serials.marks(held.value) for held in fields.values())

    def _is_new(self, attempt: Attempt, fields: Fields) -> bool:
        node = attempt.draft.node
        if node.chooses_key:  # the guard let it go only to a key that was free
            return all(("path", name) in attempt.draft.uniques for name in node.keys) or (
                attempt.exchange.status == 201
                or any(pick.resource.own for pick in attempt.binding.picks.values())
                or self.marked({n: h for n, h in fields.items() if n.startswith(CHOSEN)})
            )
        key, noun = primary_key(fields), self.noun(str(node.makes))
        if key in self.foreign[str(node.makes)] and not node.path_needs:
            return False
        if (node.endpoint, key) in self.disowned:
            return False
        for spot, pick in attempt.binding.picks.items():  # `POST /users/7/roles` only assigns one
            alike = self.noun(pick.resource.kind) == noun
            if spot[0] != "path" and alike and str(pick.value) == key:
                return False
        return attempt.exchange.status != 200 or not self.tells_created(node)

    def tells_created(self, node: Node) -> bool:
        """Whether it answers 201 when it creates, and something else when it does not."""
        responses = node.operation.responses
        return node.endpoint in self.says_created or {"200", "201"} <= responses.keys()

    def _identity(self, resource: Resource) -> tuple[str, str, str]:
        source = resource.source
        parents = [
            v for n, v in source.binding.inputs.path.items() if n not in source.draft.node.keys
        ]
        return resource.kind, repr(parents), primary_key(resource.fields)

    def look(self, attempt: Attempt, *, even_own: bool = False) -> list[Resource]:
        """Remembers what a read revealed, and returns all of it."""
        node = attempt.draft.node
        kind = node.lists or node.subject or node.operation.path
        found = [
            Resource(kind, fields_of(entity, "body", at), False, attempt)
            for at, entity in entities(attempt.exchange.json(), self.noun(kind))
        ]
        ours = {key for of, _, key in self._by_key if of == kind}
        known = {primary_key(resource.fields) for resource in self.seen[kind]}
        for resource in found:
            key = primary_key(resource.fields)
            if (
                key in ours
                or not resource.fields
                or (not even_own and self.marked(resource.fields))
            ):
                continue
            if key and node.lists and len(self.foreign[kind]) < _FOREIGN_KEYS:
                self.foreign[kind].add(key)
            if key not in known and len(self.seen[kind]) < _SEEN_PER_KIND:
                known.add(key)
                self.seen[kind].append(resource)
        return found


def _use(attempt: Attempt, spot: Spot) -> tuple[str, str, str] | None:
    need, pick = attempt.draft.refs.get(spot), attempt.binding.picks[spot]
    return (pick.resource.kind, need.place, pick.field) if need and need.place else None
