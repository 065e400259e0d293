"""A request on its way: drafted, bound to resources, then attempted."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from ...core.capture import Source
from ...core.case import Case, Inputs, Spot, Tier
from ...core.exchange import Exchange
from ...core.feed import Column
from ...core.ledger import Entry
from ...core.operation import Json
from ...core.options import EndpointOptions
from ...core.success import Success
from ...core.unique import Unique
from ...fuzzer.graph import Need, Node
from ...fuzzer.graph.entities import Fields, primary_key
from ...target.identity import Identity
from ..ledger.nonces import is_nonce
from .census import UNKNOWN, Existing


class UnsentError(Exception):
    """A guard refused the request, or it cannot travel. The message says which."""

    def __init__(
        self, message: str = "", spots: tuple[Spot, ...] = (), instead: tuple[Json, ...] = ()
    ) -> None:
        super().__init__(message)
        self.spots = spots  # other values there might do
        self.instead = instead  # values that the guard would accept at the first of them


@dataclass(eq=False)
class Resource:
    kind: str
    fields: Fields
    # "waiting" needs a second create to prove it, and "assigned" is a row that its request named.
    verdict: Literal["own", "waiting", "unproved", "old", "assigned"]
    source: Attempt  # the request that created or revealed it
    writes: deque[Attempt] = field(default_factory=lambda: deque(maxlen=8))  # accepted, latest
    gone: bool = False
    retired: bool = False  # still to be deleted, but no longer fit to use
    tentative: bool = False  # nothing shows that there is a row at this key
    keys: frozenset[str] = frozenset()  # the fields that are proved to name it, if it is own
    key_field: str = ""  # the one among them that its own path takes
    names: frozenset[str] = frozenset()  # of a listed row's single fields, null ones too
    entry: Entry | None = None  # in the ledger
    state: State | None = None  # that it was brought to, for the request that it is kept for
    lead_up: list[Attempt] = field(default_factory=list)  # the requests that brought it there
    heir: str | None = None  # the user whom a write has made its owner
    local: bool = False  # the server made it with its parent, and its key holds only under that

    @property
    def own(self) -> bool:
        """Whether the server has shown that this run made it."""
        return self.verdict == "own"

    @property
    def user(self) -> str:
        """The name of the user whose row it is."""
        return self.source.user if self.heir is None else self.heir

    @property
    def key(self) -> str:
        held = self.fields.get(self.key_field)
        return str(held.value) if held else primary_key(self.fields)

    def lineage(self) -> Iterator[Resource]:
        """Itself, then all that it was made with, nearest first."""
        waiting, seen = deque([self]), {self}
        while waiting:
            resource = waiting.popleft()
            yield resource
            for pick in resource.source.binding.picks.values():
                if pick.resource not in seen:
                    seen.add(pick.resource)
                    waiting.append(pick.resource)


@dataclass(frozen=True)
class Pick:
    resource: Resource
    field: str
    sure: bool = True  # the field is known to be the key, so the value names this resource alone

    @property
    def value(self) -> Json:
        return self.resource.fields[self.field].value

    @property
    def proved(self) -> bool:
        """Whether the value is a key of a resource of the run's own."""
        resource = self.resource
        return resource.own and (self.field in resource.keys or str(self.value) == resource.key)


@dataclass(frozen=True, eq=False)
class State:
    """A state of one kind of resource, with the requests that bring a new one there."""

    kind: str
    steps: tuple[Draft, ...] = ()
    shown: str = ""  # `status is paid`, where the resource shows it

    def after(self, step: Draft, shown: str = "") -> State:
        plain = replace(step, state=None, one_shot=False, resources={})
        return State(self.kind, (*self.steps, plain), shown or self.shown)

    def __str__(self) -> str:
        steps = ", ".join(step.node.endpoint for step in self.steps)
        return " ".join(filter(None, [self.shown, f"after {steps}" if steps else ""]))


@dataclass(frozen=True)
class Draft:
    """A case whose values at `refs` and `uniques` are stand-ins, replaced at each send."""

    node: Node
    case: Case
    refs: Mapping[Spot, Need] = field(default_factory=dict)
    uniques: Mapping[Spot, Unique] = field(default_factory=dict)
    resources: Mapping[Spot, Resource] = field(default_factory=dict)  # in place of the usual ones
    key_choice: Mapping[Spot, int] = field(default_factory=dict)  # to a less likely key field
    one_shot: bool = False  # works once for each resource, as cancelling an order does
    allow_deleted: bool = False  # goes to its resources although they were deleted
    demanded: frozenset[Spot] = frozenset()  # optional in the document, but the server asked
    state: State | None = None  # that its resource must be in
    tokens: Mapping[Spot, Source] = field(default_factory=dict)  # from its resource's latest read
    copied: Mapping[Spot, tuple[Attempt, Source]] = field(default_factory=dict)  # from an answer
    unasked: frozenset[Spot] = frozenset()  # fields of the row that its schema does not take
    mixed: bool = False  # its path names another parent than the one that its row was made under
    heir: str | None = None  # the user whom such a field names as the row's owner
    # Stand-ins for the next row of a feed. With None, the value is one that a feed has given.
    fed: Mapping[Spot, Column | None] = field(default_factory=dict)
    given: EndpointOptions | None = None  # a step's values, in place of those of its endpoint

    def __post_init__(self) -> None:
        """A spot that is fed takes no other stand-in."""
        for name in ("refs", "uniques") if self.fed else ():
            others = {s: it for s, it in getattr(self, name).items() if s not in self.fed}
            object.__setattr__(self, name, others)

    @property
    def inputs(self) -> Inputs:
        return self.case.inputs

    def varied(self, case: Case) -> Draft:
        """The same request for another case. A stand-in that the case changed stays as it is."""

        def kept(spot: Spot) -> bool:
            return same(case.inputs.get(spot), self.inputs.get(spot))

        refs = {spot: need for spot, need in self.refs.items() if kept(spot)}
        uniques = {spot: unique for spot, unique in self.uniques.items() if kept(spot)}
        tokens = {spot: source for spot, source in self.tokens.items() if kept(spot)}
        fed = {s: it for s, it in self.fed.items() if kept(s) or (it and case.tier is Tier.HAPPY)}
        return replace(self, case=case, refs=refs, uniques=uniques, tokens=tokens, fed=fed)

    def aimed_at(self, resource: Resource) -> Draft | None:
        """The same request for this very resource, as it is now."""
        spots = [spot for spot, need in self.refs.items() if resource.kind in need.kinds]
        path = [("path", name) for name in self.node.path_needs if ("path", name) in spots]
        resources = dict.fromkeys(path[-1:] or spots[:1], resource)
        return replace(self, resources=resources) if resources else None

    def with_inputs(self, inputs: Inputs) -> Draft:
        return self.varied(replace(self.case, inputs=inputs))

    def changing(self, spot: Spot, value: Json, why: str) -> Draft:
        """One change that the document says nothing about."""
        inputs = self.inputs.with_value(spot, value)
        return self.varied(Case(self.case.endpoint, Tier.EDGE, why, inputs, spot, labelled=False))


@dataclass(frozen=True)
class Binding:
    inputs: Inputs
    picks: Mapping[Spot, Pick] = field(default_factory=dict)
    inherited: frozenset[Spot] = frozenset()  # path values that a picked child was created under
    existing: Existing = UNKNOWN  # the rows that were there before, where it writes
    absent: frozenset[Spot] = frozenset()  # keys that it chooses, and that were seen to be free
    read: Attempt | None = None  # that gave its edit tokens
    alike: Mapping[Spot, Resource] = field(default_factory=dict)  # a row like one that a feed names


@dataclass(frozen=True, eq=False)
class Attempt:
    draft: Draft
    binding: Binding
    exchange: Exchange
    crowded: bool = False  # it got a 5xx while another request was writing
    actor: Identity | None = None  # who sent it, and so owns what it made; None for the user
    guest: bool = False  # a user sent it who is not the endpoint's usual one

    @property
    def user(self) -> str:
        return self.actor.name if self.actor else ""

    @property
    def maker(self) -> Identity | None:
        """As whom what it made is looked for. None for the usual user of each read."""
        return self.actor if self.user or self.guest else None

    @property
    def anonymous(self) -> bool:
        return self.actor is not None and self.actor.is_anonymous

    @property
    def succeeded(self) -> bool:
        return 200 <= self.exchange.status < 300

    def unbound(self) -> list[Spot]:
        """The IDs that no resource gave."""
        bound = {*self.binding.picks, *self.binding.inherited}
        return [spot for spot in self.draft.refs if spot not in bound]

    def unbound_in_path(self) -> list[Spot]:
        return [spot for spot in self.unbound() if spot[0] == "path"]

    def history(self) -> list[Attempt]:
        """The accepted writes to the resources that it used."""
        resources = dict.fromkeys(pick.resource for pick in self.binding.picks.values())
        writes = (write for row in resources for write in (*row.lead_up, *row.writes))
        return [write for write in dict.fromkeys(writes) if write is not self]

    def sent_draft(self) -> Draft:
        """Its draft, with the values that were really sent as the stand-ins."""
        return replace(self.draft, case=replace(self.draft.case, inputs=self.binding.inputs))

    def repeated(self, why: str) -> Draft:
        """A draft for the very same request: same resources, and the same unique values but for
        an idempotency key."""
        resources = {spot: pick.resource for spot, pick in self.binding.picks.items()}
        case = Case(self.draft.case.endpoint, Tier.EDGE, why, self.binding.inputs, labelled=False)
        nonces = {spot: unique for spot, unique in self.draft.uniques.items() if is_nonce(spot)}
        fed = dict.fromkeys(self.draft.fed)
        return replace(self.draft, case=case, uniques=nonces, resources=resources, fed=fed)


def same(one: Json, other: Json) -> bool:
    """Equal as JSON, where 1 is not true."""
    return one is other or (type(one) is type(other) and one == other)


def counts_as_reached(attempt: Attempt) -> bool:
    status = attempt.exchange.status
    return 0 < status < 400 and attempt.draft.node.success.holds(attempt.exchange)


def success_of(node: Node, reached: Mapping[str, Attempt]) -> Success:
    """What the document allows, narrowed by the endpoint's first success.

    The timed phase does not read where a redirect leads, so set-up must have seen one work.
    """
    success, first = node.success, reached.get(node.endpoint)
    return success.after(first.exchange) if first else replace(success, redirects=frozenset())
