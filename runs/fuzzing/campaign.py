"""What to send to one endpoint next: systematic cases first, then exploration."""

import random
import statistics
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from ...core.case import Case, Spot, Tier
from ...fuzzer.hints import gist
from ..reach.agent import Agent
from ..reach.draft import Attempt, Draft
from ..reach.growth import optional_parts, with_part

_CORPUS, _ANSWERS = 24, 2000


class Campaign:
    def __init__(
        self, agent: Agent, base: Draft, proposals: Sequence[Case], seed: int, weight: float
    ) -> None:
        self.agent = agent
        self.base = base
        self.endpoint = base.node.endpoint
        self.cases = agent.drafter.cases(base.node)
        self.optional = optional_parts(agent, base)
        self.urgent: deque[Draft] = deque()  # what crashed another endpoint
        self.muted: set[Spot] = set()  # where a change has hung the server
        self.spent = 0.0  # weighted seconds; the campaign that has spent least goes next
        self.weight = weight
        self.hangs = 0
        self.turns = 0
        self._rng = random.Random(f"{seed} {self.endpoint}")
        self._drafts = self._every_case(proposals)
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
        drafter, base = self.agent.drafter, self.base
        yield base
        for case in proposals:
            happy = case.tier is Tier.HAPPY
            yield drafter.grown(base, case) if happy else drafter.proposed(base, case)
        hostile, parts = self.cases.hostile(base.inputs), self.optional
        for part, *cases in zip_longest(parts, hostile, self.cases.changes(base.inputs), hostile):
            yield from (drafter.mutated(base, case) for case in cases if case)
            if part:
                yield with_part(self.agent, self._richest, *part)
        self._exploring = True
        while True:
            yield self._explored()

    def _explored(self) -> Draft | None:
        rng = self._rng
        start = rng.choice(
            [self.base, self._richest, *rng.choices([self.base, *self._corpus], k=2)]
        )
        case = self.cases.explore(start.inputs, rng)
        if start is not self.base and start is not self._richest:
            case = replace(case, labelled=False)
        return self.agent.drafter.mutated(start, case)

    def learn(self, attempt: Attempt) -> None:
        draft, exchange = attempt.draft, attempt.exchange
        self._latencies.append(exchange.latency_ms)
        said = "" if attempt.succeeded else gist(exchange, attempt.binding.inputs)
        answer = hash((exchange.status, said, len(exchange.body).bit_length() * attempt.succeeded))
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
