"""The run's symptoms, each with the inputs that are to blame for it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ...core.body_check import SchemaMiss
from ...core.case import Tier
from ...core.faults import input_digest
from ...core.recipe import Expectation
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt, Draft
from .culprit import ORDINARY, TRIGGERS, Culprit, blame, changes, held
from .symptoms import Oracle, Symptom, crash
from .tried import Tried

BY_INPUT = frozenset({"server_error", "connection_drop", "timeout"})
BY_CHANCE = frozenset({"flaky", "concurrent"})
_MOST_MIXTURES = 40  # for one symptom: requests with several changes, which are endless
_MOST_INPUTS = 16


@dataclass(eq=False)
class Candidate:
    symptom: Symptom
    attempt: Attempt
    before: Sequence[Attempt] = ()  # what must be sent first, beyond creating its resources
    together: Sequence[Attempt] = ()
    after: Attempt | None = None  # the read that shows the harm
    shown: Sequence[Attempt] = ()  # sent just before it, and part of the evidence
    expect: Expectation | None = None
    story: Sequence[tuple[str, Attempt]] = ()  # the evidence, each exchange with its caption
    write: Attempt | None = None  # what stored the value that breaks it
    original: Attempt | None = None  # the create whose unique values it sends again
    count: int = 1
    trigger: str = ""  # what brings a crash about: "input", "stored", "any" or one of BY_CHANCE
    cause: str = ""
    examined: bool = False
    confirmed: bool = False  # it came again by itself, and has been shrunk
    doubts: int = 0  # how many crashes like it did not come again
    least_in_flight: int = 1
    culprits: tuple[Culprit, ...] = ()
    first_culprits: tuple[Culprit, ...] = ()  # before it was shrunk
    first_held: Sequence[Culprit] = ()
    triggers: set[str] = field(default_factory=set)  # of all the inputs that it stands for
    inputs: list[str] = field(default_factory=list)  # digests of some of those

    @property
    def endpoint(self) -> str:
        return self.attempt.draft.node.endpoint

    @property
    def anonymous(self) -> bool:
        return self.attempt.anonymous

    @property
    def blamed(self) -> Draft:
        return (self.write or self.attempt).draft

    def classify(self, dispatcher: Dispatcher) -> None:
        draft = self.blamed
        self.culprits = blame(dispatcher, draft)
        if self.symptom.kind == "timeout" and draft.case.tier is Tier.HAPPY:
            self.note_input(self.culprits)
            self.culprits = ()  # it is not sent again, and load is likelier than its values
        if not self.write:
            self.trigger = "input" if self.culprits else "any"
        self.note_input(self.culprits)
        self.note_input(self.among(self.first_held, same_kind=False))

    def among(self, others: Collection[Culprit], *, same_kind: bool = True) -> list[Culprit]:
        """Its culprits as another request holds them. Empty unless that holds them all."""
        found = []
        for own in self.culprits:
            alike = (c for c in others if c.field == own.field and (c == own or not same_kind))
            if (other := next(alike, None)) is None:
                return []
            found.append(other)
        return found

    def explains(self, other: "Candidate") -> list[Culprit]:
        """The culprits in another request that are known to be enough for this crash."""
        if not self.confirmed or bool(self.write) != bool(other.write):
            return []
        found = self.among(other.first_held)
        # An ordinary value says nothing of the next one.
        vague = any(culprit.kind == ORDINARY for culprit in found)
        return [] if vague and self._digest(found) not in self.inputs else found

    def note_input(self, found: Sequence[Culprit]) -> None:
        if found or not self.culprits:
            self.note_digests([self._digest(found)])
        if found and not self.write:
            self.triggers.add(min((culprit.trigger for culprit in found), key=TRIGGERS.index))

    def note_digests(self, digests: Iterable[str]) -> None:
        self.inputs = list(dict.fromkeys([*self.inputs, *digests]))[:_MOST_INPUTS]

    def _digest(self, found: Sequence[Culprit]) -> str:
        return input_digest(self.blamed.node.endpoint, (culprit.words for culprit in found))


class Collector:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._candidates: dict[tuple[str, str, str], list[Candidate]] = defaultdict(list)
        self.tried = Tried(dispatcher)
        self.oracle = Oracle(dispatcher.graph.api)

    def check(
        self, attempt: Attempt, miss: SchemaMiss | None = None, count: int = 1
    ) -> list[Candidate]:
        """Takes in whatever is wrong with an answer. Returns the candidates that are new."""
        if attempt.guest:
            return self._check_guest(attempt)
        draft, new = attempt.draft, []
        self.tried.note(attempt)
        for symptom in self.oracle.symptoms(attempt, miss):
            if symptom.kind in ("accepted_invalid", "rejected_valid"):
                # Real IDs went in after the case was labelled, so the label is checked again.
                cases = self._dispatcher.drafter.cases(draft.node)
                is_invalid = bool(cases.violation(attempt.binding.inputs))
                if is_invalid != (draft.case.tier is Tier.MALFORMED):
                    continue
            candidate = Candidate(symptom, attempt, attempt.history(), count=count)
            if self.add(candidate) is candidate:
                new.append(candidate)
        return new

    def _check_guest(self, attempt: Attempt) -> list[Candidate]:
        """Only a crash counts, and whose request it was is its cause."""
        symptom = crash(attempt.exchange, attempt.binding.inputs)
        if symptom is None or attempt.actor is None or attempt.exchange.status != 500:
            return []
        cause = f"fails for {attempt.actor.label}"
        candidate = Candidate(symptom, attempt, attempt.history(), cause=cause, examined=True)
        return [candidate] if self.add(candidate) is candidate else []

    def add(self, candidate: Candidate, first_seen: Attempt | None = None) -> Candidate:
        """Returns the candidate that now holds it. `first_seen` is its write before shrinking."""
        self._describe(candidate, first_seen)
        candidates = self._candidates[candidate.endpoint, *candidate.symptom.signature]
        known, inputs = self._holder(candidate, candidates)
        if known is None:
            candidate.original = self._original(candidate.attempt)
            candidates.append(candidate)
            return candidate
        known.count += candidate.count
        if candidate.symptom.kind in BY_INPUT:
            known.note_input(inputs)
        else:
            known.note_digests(candidate.inputs)
        return known

    def drop(self, candidates: Collection[Candidate]) -> None:
        for key, group in list(self._candidates.items()):
            group[:] = [candidate for candidate in group if candidate not in candidates]
            if not group:
                del self._candidates[key]

    def knows(self, candidate: Candidate) -> bool:
        self._describe(candidate, None)
        candidates = self._candidates.get((candidate.endpoint, *candidate.symptom.signature), [])
        return self._holder(candidate, candidates)[0] is not None

    def unexamined(self, endpoint: str | None = None) -> Iterator[Candidate]:
        """Crashes for which no cause is known yet."""
        for (name, kind, _), candidates in list(self._candidates.items()):
            if kind in BY_INPUT and endpoint in (None, name):
                for candidate in list(candidates):
                    if not candidate.examined and not self._explanation(candidate, candidates)[0]:
                        candidate.doubts = sum(other.trigger in BY_CHANCE for other in candidates)
                        yield candidate

    def has(self, endpoint: str, kind: str) -> bool:
        return any(key[:2] == (endpoint, kind) for key in self._candidates)

    def by_symptom(self) -> Iterator[list[Candidate]]:
        return iter(self._candidates.values())

    def _describe(self, candidate: Candidate, first_seen: Attempt | None) -> None:
        dispatcher = self._dispatcher
        if candidate.symptom.kind not in BY_INPUT:
            changed = changes(dispatcher, candidate.attempt.draft)
            candidate.inputs = [input_digest(candidate.endpoint, changed)]
            return
        first = first_seen.draft if first_seen else candidate.blamed
        candidate.first_culprits = blame(dispatcher, first)
        candidate.first_held = held(dispatcher, first)
        candidate.confirmed = candidate.write is not None  # it was read back at once
        candidate.classify(dispatcher)

    def _original(self, attempt: Attempt) -> Attempt | None:
        draft, inventory = attempt.draft, self._dispatcher.inventory
        if not draft.node.writes:
            return None
        stand_ins = {*draft.refs, *draft.uniques}
        sent = (value for spot, value in draft.inputs.walk() if spot not in stand_ins)
        repeated = set(filter(inventory.serials.is_ours, sent))
        for create in (resource.source for resource in inventory.own) if repeated else ():
            if any(create.binding.inputs.get(spot) in repeated for spot in create.draft.uniques):
                return create
        return None

    def _holder(
        self, candidate: Candidate, candidates: list[Candidate]
    ) -> tuple[Candidate | None, list[Culprit]]:
        """The candidate that stands for this one too, and the culprits that make it so."""
        if candidate.symptom.kind not in BY_INPUT:
            return next(iter(candidates), None), []
        for other in candidates:
            repeats = other.first_culprits == candidate.first_culprits
            if repeats and bool(other.write) == bool(candidate.write):
                return other, other.among(candidate.first_held, same_kind=False)
        known, found = self._explanation(candidate, candidates)
        mixtures = [other for other in candidates if len(other.first_culprits) > 1]
        if not known and len(candidate.first_culprits) > 1 and len(mixtures) >= _MOST_MIXTURES:
            return mixtures[0], []
        return known, found

    def _explanation(
        self, candidate: Candidate, candidates: list[Candidate]
    ) -> tuple[Candidate | None, list[Culprit]]:
        never_works = candidate.endpoint not in self._dispatcher.known.working
        for other in candidates:
            if found := other.explains(candidate):
                return other, found
            if never_works and other.confirmed and other.trigger == "any":
                return other, []
        return None, []
