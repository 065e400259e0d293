"""What to send to one endpoint next: systematic cases first, then exploration."""

import random
import statistics
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from ...core.case import ABSENT, Case, Spot, Tier, spot_name
from ...core.operation import Json
from ...fuzzer.hints import gist
from ..context import RunContext
from ..findings.collector import Candidate
from ..findings.culprit import culprits
from ..reach.growth import optional_parts, with_part
from ..resources.draft import Attempt, Draft

_CORPUS, _ANSWERS = 24, 2000


class Campaign:
    def __init__(self, context: RunContext, base: Draft) -> None:
        self.dispatcher = dispatcher = context.dispatcher
        self.base = base
        self.endpoint = base.node.endpoint
        self.cases = dispatcher.drafter.cases(base.node)
        self.optional = optional_parts(dispatcher, base)
        self.urgent: deque[Draft] = deque()  # what crashed another endpoint
        self.muted: set[Spot] = set()  # where a change has hung the server
        self.spent = 0.0  # weighted seconds; the campaign that has spent least goes next
        self.weight = context.options.weight(self.endpoint)
        self.hangs = 0
        self.turns = 0
        self._rng = random.Random(f"{context.seed} {self.endpoint}")
        self._drafts = self._every_case(context.proposals.get(self.endpoint, ()))
        self._exploring = False
        self._corpus: deque[Draft] = deque(maxlen=_CORPUS)  # each got an answer not seen before
        self._richest = base
        self._answers: set[int] = set()
        self._latencies: deque[float] = deque(maxlen=21)
        self._stale = 0  # requests since the last new answer

    def next(self) -> Draft | None:
        """None when this turn gave nothing that may be sent."""
        self.turns += 1
        draft = self.urgent.popleft() if self.urgent else next(self._drafts)
        return None if draft and draft.case.changed in self.muted else draft

    def _every_case(self, proposals: Sequence[Case]) -> Iterator[Draft | None]:
        drafter, base = self.dispatcher.drafter, self.base
        yield base
        for case in proposals:
            happy = case.tier is Tier.HAPPY
            yield drafter.grown(base, case) if happy else drafter.proposed(base, case)
        hostile, parts = self.cases.hostile(base.inputs), self.optional
        for part, *cases in zip_longest(parts, hostile, self.cases.changes(base.inputs), hostile):
            yield from (drafter.mutated(base, case) for case in cases if case)
            if part:
                yield with_part(self.dispatcher, self._richest, *part)
        self._exploring = True
        while True:
            yield self._explored()

    def _explored(self) -> Draft | None:
        others = self._rng.choices([self.base, *self._corpus], k=2)
        start = self._rng.choice([self.base, self._richest, *others])
        case = self.cases.explore(start.inputs, self._rng)
        if start is not self.base and start is not self._richest:
            case = replace(case, labelled=False)
        return self.dispatcher.drafter.mutated(start, case)

    def learn(self, attempt: Attempt) -> None:
        draft, exchange = attempt.draft, attempt.exchange
        self._latencies.append(exchange.latency_ms)
        if attempt.succeeded:
            answer = hash((exchange.status, len(exchange.body).bit_length()))
        else:
            answer = hash((exchange.status, gist(exchange, attempt.binding.inputs)))
        self._stale += 1
        if answer not in self._answers and len(self._answers) < _ANSWERS:
            self._answers.add(answer)
            self._stale = 0
            if exchange.status < 500 and not exchange.failure and not draft.inputs.damage:
                self._corpus.append(draft)
        if draft.case.tier is Tier.HAPPY and attempt.succeeded and draft is not self.base:
            self._richest = draft  # a part that spoils the request is never added again

    @property
    def usual_ms(self) -> float:
        return statistics.median(self._latencies) if self._latencies else 0.0

    def charge(self, seconds: float, *, reached: bool, crashed: bool) -> None:
        """Time goes first to what is untried, and to endpoints that still say new things."""
        cost = (seconds + 0.005) * (3 if self._exploring else 1) * (1 + min(self._stale, 150) / 50)
        self.spent += cost * (1 if reached else 4) * (2 if crashed else 1) / self.weight


def lessons(candidate: Candidate, base: Draft, pupil: Campaign) -> Iterator[Draft]:
    crashed, drafter = candidate.attempt.draft, pupil.dispatcher.drafter
    inputs = pupil.base.inputs
    if crashed.inputs.damage:
        if inputs.body is not ABSENT and inputs.media_type == crashed.inputs.media_type:
            damaged = replace(inputs, damage=crashed.inputs.damage)
            case = replace(crashed.case, endpoint=pupil.endpoint, inputs=damaged, labelled=False)
            yield pupil.base.varied(replace(case, changed=("body",)))
        return
    for spot in culprits(crashed, base)[:1]:
        value = crashed.inputs.get(spot)
        if spot in crashed.refs or spot in crashed.uniques or len(spot) < 2:
            continue
        for other in _alike(spot, base, pupil):
            changed = inputs.without(other) if value is ABSENT else inputs.with_value(other, value)
            invalid = pupil.cases.violation(changed)
            why = f"{spot_name(other)} has a value that crashed {candidate.endpoint}"
            tier = Tier.MALFORMED if invalid else Tier.EDGE
            case = Case(pupil.endpoint, tier, why, changed, other, labelled=False)
            if changed != inputs and (draft := drafter.mutated(pupil.base, case)):
                yield draft


def _alike(spot: Spot, teacher: Draft, pupil: Campaign) -> list[Spot]:
    """The pupil's spots with that name. An input that neither declares is the same in both."""
    inputs = pupil.base.inputs
    declared = {(p.location, p.name) for p in teacher.node.operation.parameters}
    if spot[0] in ("header", "query") and spot[:2] not in declared:
        return [spot]
    if pupil.cases.schema_at(inputs, spot) and (spot[0] != "body" or inputs.media_type):
        return [spot]
    known: list[tuple[Spot, Json]] = [*inputs.walk(), *pupil.optional]
    named = [other for other, _ in known if len(other) > 1 and other[-1] == spot[-1]]
    if named or spot[0] != "body":
        return named[:2]
    # Inside a free-form object that both have, such as `data` or `metadata`.
    for size in range(len(spot) - 1, 1, -1):
        if any(other == spot[:size] and isinstance(value, dict) for other, value in known):
            return [spot]
    return []
