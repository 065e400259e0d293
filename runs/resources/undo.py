"""How to delete what a create makes: the ledger's tables and entries, and the engine's pools."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from ...core.capture import Source
from ...core.case import Inputs, Spot
from ...core.ledger import Entry, KeyRule, Table, TaskResult, Token, stored
from ...core.recipe import StoredTemplate
from ...core.secret_shapes import is_secret_name, is_sensitive
from ...core.template import Template
from ...fuzzer.graph import Node
from ...fuzzer.graph.entities import Held
from ...fuzzer.wire import template
from ..ledger.ledger import Ledger, shown_key
from ..ledger.rows import digest
from ..ledger.serials import unguessable
from .draft import Binding, Draft, Resource, UnsentError
from .drafting import Drafter
from .inventory import Inventory
from .keys import parent_of
from .overlap import sent_values
from .proof import Proofs
from .routes import Aimed, Routes
from .tasks import Followed
from .working import WorkingRequests

KeySlots = dict[tuple[Resource, str], str]  # the slot for each key of each resource


@dataclass(frozen=True)
class Undoing:
    """Pairs a create with a request that takes the new resource's keys: as a rule, its DELETE."""

    maker: Node
    taker: Draft
    sample: Resource
    aimed: Binding  # the taker, for the sample
    statuses: frozenset[int]  # those with which the maker says that it created

    @property
    def slots(self) -> dict[Spot, str]:
        """The taker's spots that change from one resource to the next, each with a name."""
        spots: list[Spot] = [("path", name) for name in self.taker.node.path_needs]
        spots += [spot for spot, pick in self.aimed.picks.items() if pick.resource is self.sample]
        return {spot: f"key{index}" for index, spot in enumerate(dict.fromkeys(spots))}

    @property
    def slots_by_value(self) -> KeySlots:
        """The same slots, for any other request that names the sample or a parent of it."""
        picks, slots = self.aimed.picks, self.slots.items()
        return {(picks[s].resource, str(picks[s].value)): name for s, name in slots if s in picks}

    @property
    def in_answer(self) -> bool:
        """Whether a create's request and answer are enough. Else a list or a task has the key."""
        picks = (pick for pick in self.aimed.picks.values() if pick.resource is self.sample)
        return all(self.sample.fields[pick.field].in_exchange for pick in picks)

    def template(self) -> Template:
        return template(self.taker.node.operation, self.aimed.inputs, self.slots)

    def sources(self, sent: Inputs, slots: Mapping[Spot, str]) -> dict[str, Source]:
        """Where each key is found, for a create that sends `sent` with these slots."""
        places = {need.place: name for name, need in self.maker.path_needs.items()}
        sources = {}
        for spot, name in self.slots.items():
            pick = self.aimed.picks.get(spot)
            need = self.taker.node.path_needs.get(str(spot[1])) if spot[0] == "path" else None
            if pick and pick.resource is self.sample:
                sources[name] = source_of(self.sample.fields[pick.field], sent, slots)
            elif need and need.place in places:
                sources[name] = as_sent(("path", places[need.place]), sent, slots)
            else:
                sources[name] = Source("constant", value=self.aimed.inputs.get(spot))
        return sources


def source_of(held: Held, sent: Inputs, slots: Mapping[Spot, str]) -> Source:
    """Where the engine finds a new row's value. One that gives nothing, if no exchange has it."""
    if held.origin == "body" or held.origin == "text" or held.origin == "location":
        return Source(held.origin, held.at)
    return as_sent(held.at, sent, slots) if held.at else Source("constant")


def as_sent(spot: Spot, sent: Inputs, slots: Mapping[Spot, str]) -> Source:
    if spot in slots:
        return Source("slot", value=slots[spot])
    value = sent.get(spot)
    return Source("constant", value=value if isinstance(value, str | int) else None)


def table_name(resource: Resource) -> str:
    source, parent = resource.source, parent_of(resource)
    node = source.draft.node
    above = [value for name, value in source.binding.inputs.path.items() if name not in node.keys]
    return f"{node.endpoint} {digest(*above, parent.key if parent else '')} {source.user}".strip()


class LedgerKeeper:
    """Keeps the ledger. Every DELETE that it writes down for a row has passed the guard."""

    def __init__(
        self,
        inventory: Inventory,
        drafter: Drafter,
        known: WorkingRequests,
        routes: Routes,
        proofs: Proofs,
        ledger: Ledger,
    ) -> None:
        self._known = known
        self._inventory = inventory
        self._graph = inventory.graph
        self._drafter = drafter
        self._routes = routes
        self._proofs = proofs
        self._ledger = ledger
        self._described: dict[str, Resource] = {}  # by table, a row that it was or is to be of
        self._tables_of: dict[str, dict[str, None]] = defaultdict(dict)  # by kind
        self._written_with: dict[str, list[object]] = {}  # by kind
        self._spared: dict[str, set[str]] = defaultdict(set)  # digests of keys, by kind

    def open_table(self, resource: Resource, *, again: bool = False) -> str:
        """Records, before a create is sent, where its row can be found. Returns the name."""
        name = table_name(resource)
        if again or name not in self._described:
            self._described[name] = resource
            self._tables_of[resource.kind][name] = None
            self._ledger.add_table(self._table(name, resource))
        return name

    def note_values(self, draft: Draft, binding: Binding) -> None:
        """A row whose mark a write replaces can still be told by the value that it got instead."""
        node = draft.node
        noun = self._inventory.noun(node.makes or node.subject or node.context or "")
        cases, serials = self._drafter.cases(node), self._inventory.serials
        self._ledger.wrote(
            digest(*noun, name, value)
            for name, spot, value in sent_values(binding.inputs, noun)
            if len(spot) < 5
            and not isinstance(value, bool)
            and not serials.is_ours(value)
            and not is_secret_name(name)
            and "enum" not in cases.schema_at(binding.inputs, spot)
        )

    def record(self, resource: Resource) -> None:
        parent, read = parent_of(resource), self._routes.read(resource)
        entry = Entry(
            table=self.open_table(resource, again=self._is_outdated(resource)),
            key=shown_key(resource.key),
            user=resource.user,
            deletes=[stored(aimed.request) for aimed in self._deletes(resource)],
            read=stored(read.request) if read else None,
            unlocks=[stored(aimed.request) for aimed in self._unlocks(resource)],
            parent=parent.entry.id if parent and parent.entry else "",
            unguessable=unguessable(self._inventory.serials, resource.key),
            tentative=resource.tentative,
        )
        old, resource.entry = resource.entry, entry
        self._ledger.created(entry)
        if old and old.id != entry.id:
            self._ledger.deleted(old, check=False)

    def spare(self, resource: Resource) -> None:
        """Keeps clean-up from a row that holds the run's mark, but may be an old one."""
        self._spared[resource.kind].add(digest(resource.key))
        self.open_table(resource, again=True)

    def refresh(self, kind: str | None = None) -> None:
        """Writes a kind's requests again, or every kind's, if set-up has found other ones."""
        for name in [kind] if kind else list(self._tables_of):
            if self._written_with.get(name) == (means := self._means(name)):
                continue
            self._written_with[name] = means
            for resource in [self._described[table] for table in self._tables_of[name]]:
                if not any(row.gone for row in _above(resource)):
                    self.open_table(resource, again=True)
            for resource in self._inventory.of_kind[name]:
                if resource.entry:
                    self.record(resource)

    def _means(self, name: str) -> list[object]:
        """What a kind's tables and entries are made from."""
        kind, known = self._graph.kinds[name], self._known
        drafts = [known.best_draft(it) for it in (*kind.deleters, *kind.readers, *kind.listers)]
        proofs = [self._proofs.latest.get(maker) for maker in kind.makers]
        keys = [self._inventory.keys.get((name, key)) for key in sorted(kind.key_names)]
        return [*drafts, *proofs, *keys, known.unlocks.get(name)]

    def _is_outdated(self, resource: Resource) -> bool:
        """Whether its table was written before anything had been proved."""
        name = self.open_table(resource)
        now_proved = resource.source.draft.node.endpoint in self._proofs.proved
        return not self._described[name].own or (now_proved and self._ledger.tables[name].untried)

    def _deletes(self, resource: Resource) -> Iterator[Aimed]:
        for aimed in self._routes.each(self._graph.kinds[resource.kind].deleters, resource):
            pick = aimed.key(resource)
            if pick and pick.proved and self._passes(aimed):
                yield aimed

    def _unlocks(self, resource: Resource) -> Iterator[Aimed]:
        for draft in self._known.unlocks.get(resource.kind, ()) if resource.own else ():
            aimed = self._routes.aim_draft(draft, resource)
            if aimed and self._passes(aimed):
                yield aimed

    def _passes(self, aimed: Aimed) -> bool:
        inputs = aimed.binding.inputs
        for spot in aimed.draft.tokens:  # the row's own take their place
            inputs = inputs.without(spot)
        try:
            self._drafter.check(aimed.draft, replace(aimed.binding, inputs=inputs))
        except UnsentError:
            return False
        return True

    def _table(self, name: str, resource: Resource) -> Table:
        source, kind = resource.source, self._graph.kinds[resource.kind]
        node, parent = source.draft.node, parent_of(resource)
        proof = self._proofs.latest.get(node.endpoint)
        marks = self._proofs.marks(source).values()
        sent = sent_values(source.binding.inputs, kind.noun)
        marked = {field for field, spot, _ in sent if spot in marks}
        if node.chooses_key:
            marked |= {"id", "name", "key", *(key.lower() for key in node.keys)}
        keys: dict[str, KeyRule] = {}
        if resource.own:
            deletes = list(self._deletes(resource))
        else:  # with no row to judge by, only the DELETE of this very collection will do
            own = [name for name in kind.deleters if self._graph.nodes[name].subject == kind.id]
            deletes = list(self._routes.each(own, resource))
        read = next(self._routes.each(kind.readers, resource), None)
        unlocks = list(self._unlocks(resource)) if deletes else []
        slots = _key_slots(deletes[0], resource) if deletes else {}
        tokens = {s: it for aimed in (*deletes, *unlocks) for s, it in aimed.draft.tokens.items()}
        return Table(
            name=name,
            endpoint=node.endpoint,
            user=source.user,
            noun=kind.noun,
            depth=sum(1 for _ in resource.lineage()),
            parent=parent.entry.id if parent and parent.entry else "",
            deletes=[self._with_slots(aimed, resource, keys) for aimed in deletes[:1]],
            no_delete=self._no_delete(resource),
            read=self._with_slots(read, resource, keys) if read else None,
            unlocks=list(filter(None, (_with_keys(it, resource, slots) for it in unlocks))),
            tokens=[Token(spot=spot, source=source) for spot, source in tokens.items()],
            listing=self._routes.listing(resource),
            keys=keys,
            marked=sorted(marked | (proof.marked if proof else set())),
            witnesses=sorted(proof.witnesses if proof else ()),
            before=sorted({*map(digest, source.binding.existing.keys), *self._spared[kind.id]}),
            untried=not (source.binding.existing.complete or node.endpoint in self._proofs.proved),
            secret_keys=self._has_secret_keys(resource),
        )

    def _with_slots(
        self, aimed: Aimed, resource: Resource, keys: dict[str, KeyRule]
    ) -> StoredTemplate:
        """The request for any row of the table. Adds the rule for each of its slots to `keys`."""
        node, slots = aimed.draft.node, {}
        for spot in aimed.key_spots:
            need = node.path_needs[str(spot[1])]
            slots[spot] = need.name
            keys[need.name] = KeyRule(
                parameter=need.name,
                numeric=self._routes.is_numeric(node, str(spot[1])),
                proved=self._inventory.keys.get((resource.kind, need.name), ""),
                pattern=need.pattern,
            )
        return StoredTemplate.of(template(node.operation, aimed.binding.inputs, slots))

    def _no_delete(self, resource: Resource) -> str:
        deleters = self._graph.kinds[resource.kind].deleters
        if not deleters:
            return "no DELETE for it is documented"
        if not any(self._routes.each(deleters, resource)):
            return "no DELETE for it is allowed"
        return "the key that its DELETE takes could not be proved to be this row's"

    def _has_secret_keys(self, resource: Resource) -> bool:
        need, _ = self._routes.key_need(resource.kind)
        if is_secret_name(need.name):
            return True
        field = resource.key_field
        minted = bool(field) and not self._inventory.serials.is_ours(resource.key)
        return minted and "@" not in resource.key and is_sensitive(field, resource.key)

    def undoing(self, maker: Node, taker: Draft | None = None) -> Undoing | None:
        """With no taker given, the resource's DELETE. None if there is no such pair."""
        sample, proof = self._inventory.samples.get(maker.endpoint), self._proofs.proved
        if sample is None or maker.endpoint not in proof:
            return None
        takers = [taker.node.endpoint] if taker else self._graph.kinds[sample.kind].deleters
        for aimed in self._routes.each(takers, sample):
            own = [pick for pick in aimed.binding.picks.values() if pick.resource is sample]
            if any(pick.proved and pick.sure for pick in own) and self._passes(aimed):
                statuses = frozenset({proof[maker.endpoint].status})
                return Undoing(maker, aimed.draft, sample, aimed.binding, statuses)
        return None

    def open_pool(self, name: str, undo: Undoing, *, deletes: bool, user: str | None) -> Table:
        """Records how to read and delete the rows that the engine will report under `name`.

        `user` makes them, if not the one who made the sample.
        """
        like, sample = self._ledger.tables[self.open_table(undo.sample)], undo.sample
        read, slots = self._routes.read(sample), undo.slots_by_value
        unlocks = (_with_keys(aimed, sample, slots) for aimed in self._unlocks(sample))
        table = like.model_copy(
            update={
                "name": name,
                "user": like.user if user is None else user,
                "deletes": [StoredTemplate.of(undo.template())] if deletes else [],
                "read": _with_keys(read, sample, slots) if read else None,
                "unlocks": list(filter(None, unlocks)) if deletes else [],
                "listing": None,
                "keys": {},
            }
        )
        self._ledger.add_table(table)
        return table

    def open_tasks(self, name: str, rows: str, followed: Followed) -> bool:
        """Records how to get from the tasks that the engine will report to the rows of a table."""
        like = self._ledger.tables[rows]
        if len(like.slots) != 1 or not like.deletes:
            return False
        table = Table(
            name=name,
            endpoint=like.endpoint,
            user=like.user,
            noun=("task",),
            no_delete="it did not end with the key of a new row",
            read=StoredTemplate.of(followed.monitor.read),
            task_result=TaskResult(table=rows, source=followed.result),
        )
        self._ledger.add_table(table)
        return True


def _key_slots(aimed: Aimed, resource: Resource) -> KeySlots:
    """The slots of a table, which are named after its DELETE's parameters."""
    picks, needs = aimed.binding.picks, aimed.draft.node.path_needs
    own = (spot for spot in aimed.key_spots if spot in picks)
    return {(resource, str(picks[spot].value)): needs[str(spot[1])].name for spot in own}


def _with_keys(aimed: Aimed, resource: Resource, known: KeySlots) -> StoredTemplate | None:
    """The request for any row like this one. None unless the slots hold each key that it takes."""
    slots = {}
    for spot, pick in aimed.binding.picks.items():
        if slot := known.get((pick.resource, str(pick.value))):
            slots[spot] = slot
        elif pick.resource is resource:
            return None
    return StoredTemplate.of(template(aimed.draft.node.operation, aimed.binding.inputs, slots))


def _above(resource: Resource) -> Iterator[Resource]:
    while parent := parent_of(resource):
        yield parent
        resource = parent
