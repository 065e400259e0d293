"""What rubrics made of a phase's responses, as bounded plain data with an associative merge.

Rules are known by their position in their rubric, and rubrics by theirs in the plan.
"""

import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeAlias

from .exchange import Exchange, Request
from .operation import Json

SAMPLE_SIZE = 5  # responses kept for judges and commands, in each group
MAX_GROUPS = 8  # for each rubric and endpoint
MAX_SAMPLED_BYTES = 256 * 1024
EXAMPLE_BYTES = 4096


class LazyExchange(Protocol):
    """What rules read of an exchange. Most never ask for the parts that are dear to work out."""

    status: int
    body: bytes
    cut: bool

    @property
    def request(self) -> Request: ...
    @property
    def headers(self) -> Mapping[str, str]: ...
    @property
    def latency_ms(self) -> float: ...
    def whole(self) -> Exchange: ...


Response: TypeAlias = Exchange | LazyExchange


@dataclass(frozen=True)
class Example:
    evidence: str
    exchange: Exchange
    missed: bool  # the response missed the whole rubric, and not only this rule
    hint: str = ""


@dataclass(frozen=True)
class Sampled:
    exchange: Exchange
    tier: str
    params: Mapping[str, Json]


@dataclass
class Waiting:
    """Responses that the quick rules found alike, and that a slow rule has yet to see.

    The sample is those with the lowest checksums. That spreads it over the whole phase, keeps no
    response twice, and comes out the same however the responses were shared among workers.
    """

    count: int = 0
    sample: dict[int, Sampled] = field(default_factory=dict)

    def add(self, exchange: Response, tier: str, params: Mapping[str, Json]) -> None:
        self.count += 1
        checksum = zlib.crc32(exchange.body[:MAX_SAMPLED_BYTES], exchange.status)
        if checksum in self.sample:
            return
        if len(self.sample) == SAMPLE_SIZE:
            highest = max(self.sample)
            if checksum > highest:
                return
            del self.sample[highest]
        self.sample[checksum] = Sampled(_copy(exchange, MAX_SAMPLED_BYTES), tier, params)

    def merge(self, other: "Waiting") -> None:
        self.count += other.count
        both = other.sample | self.sample
        self.sample = {checksum: both[checksum] for checksum in sorted(both)[:SAMPLE_SIZE]}


@dataclass
class RubricCount:
    """One rubric on one endpoint."""

    checked: int = 0  # responses that at least one rule applied to
    missed: int = 0  # those that miss the rubric whatever a slow rule may say
    passed: Counter[int] = field(default_factory=Counter)
    failed: Counter[int] = field(default_factory=Counter)
    blamed: Counter[int] = field(default_factory=Counter)  # failures within a missed response
    examples: dict[int, Example] = field(default_factory=dict)
    waiting: dict[tuple[str, ...], Waiting] = field(default_factory=dict)  # by the rules' outcomes

    def fail(self, rule: int, evidence: str, hint: str, exchange: Response, missed: bool) -> None:
        self.failed[rule] += 1
        if missed:
            self.blame(rule, evidence, hint, exchange)
        elif rule not in self.examples:
            self.examples[rule] = Example(evidence, _copy(exchange, EXAMPLE_BYTES), False, hint)

    def blame(self, rule: int, evidence: str, hint: str, exchange: Response) -> None:
        self.blamed[rule] += 1
        if self._wants_example(rule, missed=True):
            self.examples[rule] = Example(evidence, _copy(exchange, EXAMPLE_BYTES), True, hint)

    def group(self, outcomes: tuple[str, ...]) -> Waiting:
        """Past the limit, the group that sorts last is dropped, as it would be in any shard."""
        group = self.waiting.get(outcomes)
        if group is None:
            group = self.waiting[outcomes] = Waiting()
            if len(self.waiting) > MAX_GROUPS:
                del self.waiting[max(self.waiting, key=_group_order)]
        return group

    def merge(self, other: "RubricCount") -> None:
        self.checked += other.checked
        self.missed += other.missed
        self.passed.update(other.passed)
        self.failed.update(other.failed)
        self.blamed.update(other.blamed)
        for rule, example in other.examples.items():
            if self._wants_example(rule, example.missed):
                self.examples[rule] = example
        for outcomes, group in other.waiting.items():
            self.group(outcomes).merge(group)

    def _wants_example(self, rule: int, missed: bool) -> bool:
        return rule not in self.examples or (missed and not self.examples[rule].missed)


@dataclass
class RuleTally:
    counts: dict[tuple[int, str], RubricCount] = field(default_factory=dict)

    def of(self, rubric: int, endpoint: str) -> RubricCount:
        count = self.counts.get((rubric, endpoint))
        if count is None:
            count = self.counts[rubric, endpoint] = RubricCount()
        return count

    def merge(self, other: "RuleTally") -> None:
        """Adds `other` to this tally, and shares nothing changeable with it."""
        for key, count in other.counts.items():
            self.of(*key).merge(count)


def _group_order(outcomes: tuple[str, ...]) -> tuple[int, tuple[str, ...]]:
    # The more quick rules have failed, the likelier it is that the response has missed already.
    return outcomes.count("failed"), outcomes


def _copy(response: Response, limit: int) -> Exchange:
    exchange = response if isinstance(response, Exchange) else response.whole()
    return replace(
        exchange,
        headers=dict(exchange.headers),
        body=exchange.body[:limit],
        cut=exchange.cut or len(exchange.body) > limit,
    )
