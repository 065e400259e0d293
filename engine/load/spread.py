"""Which request comes next: by weight over endpoints, then evenly over tiers, then over steps.

Every shard works its own part out from the plan alone, and the parts add up exactly.
"""

import heapq
import itertools
import operator
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import TypeVar

from ...core.case import Tier
from ...core.plan import EndpointPlan, Plan

T = TypeVar("T")
_ORDERS = 101  # a prime, so that they do not fall into step with a server either


def share(total: int, shard: int, shards: int) -> int:
    return total // shards + (shard % shards < total % shards)


def quotas(weights: Sequence[float], total: int) -> list[int]:
    """`total` in proportion to the weights, but one for each before two for any."""
    counts = [0] * len(weights)
    open_ = sorted((i for i, w in enumerate(weights) if w > 0), key=lambda i: -weights[i])
    if total <= len(open_):
        return [int(index in open_[:total]) for index in range(len(weights))]
    whole = sum(Fraction(weights[index]) for index in open_)
    while open_ and Fraction(weights[open_[-1]]) * total < whole:
        lightest = open_.pop()
        counts[lightest], total, whole = 1, total - 1, whole - Fraction(weights[lightest])
    exact = {index: Fraction(weights[index]) * total / whole for index in open_}
    for index, value in exact.items():
        counts[index] = int(value)
    spare = total - sum(counts[index] for index in open_)
    for index in sorted(open_, key=lambda index: -(exact[index] % 1))[:spare]:
        counts[index] += 1
    return counts


def order(plan: Plan, jobs: Sequence[Sequence[T]], total: int | None) -> Iterator[T]:
    """This shard's part of `total` requests. `jobs` holds an item for each step of the plan."""
    weights = [endpoint.weight if endpoint.steps else 0.0 for endpoint in plan.endpoints]
    counts = [1 if w else 0 for w in weights] if total is None else quotas(weights, total)
    streams: list[tuple[float, Iterator[T]]] = []
    dealt = 0
    by_tiers: Counter[frozenset[Tier]] = Counter()
    for endpoint, items, count in zip(plan.endpoints, jobs, counts, strict=True):
        if not count:
            continue
        # Each endpoint starts at the tier, and the shard, after the one that the last ended on.
        tiers = frozenset(step.tier for step in endpoint.steps)
        shares = [share(count, shard - dealt, plan.shards) for shard in range(plan.shards)]
        skip = plan.shard if total is None else sum(shares[: plan.shard])
        steps = _steps(endpoint, items, by_tiers[tiers], skip)
        own = None if total is None else shares[plan.shard]
        streams.append((endpoint.weight, itertools.islice(steps, own)))
        dealt += count
        by_tiers[tiers] += count
    return _interleaved(streams, random.Random(f"{plan.seed}/{plan.shard}"))


def _steps(endpoint: EndpointPlan, items: Sequence[T], first_tier: int, skip: int) -> Iterator[T]:
    """An endless round of the tiers, each going round its own steps, less the first `skip`."""
    pairs = list(zip(endpoint.steps, items, strict=True))
    tiers = [found for tier in Tier if (found := [i for step, i in pairs if step.tier == tier])]
    rounds = []
    for turn in range(skip, skip + len(tiers)):
        members = tiers[(first_tier + turn) % len(tiers)]
        start = turn // len(tiers) % len(members)
        rounds.append(itertools.cycle(members[start:] + members[:start]))
    return map(next, itertools.cycle(rounds))


def _interleaved(streams: list[tuple[float, Iterator[T]]], rng: random.Random) -> Iterator[T]:
    """In rounds whose order varies. In a fixed order, a server that stalls at every hundredth
    request would always stall the same endpoint."""
    if len({weight for weight, _ in streams}) <= 1:  # the usual case, with no Python code per item
        each = [steps for _, steps in streams]
        rounds = [each, *(rng.sample(each, len(each)) for _ in range(_ORDERS - 1))]
        # The first stream to run out ends the rounds. What the others have left follows.
        return itertools.chain(map(next, itertools.cycle(itertools.chain(*rounds))), *each)
    timed = [zip(_turns(weight, rng), steps, strict=False) for weight, steps in streams]
    return (item for _, item in heapq.merge(*timed, key=lambda pair: pair[0]))


def _turns(weight: float, rng: random.Random) -> Iterator[float]:
    delays = [0.0, *(rng.random() / weight for _ in range(_ORDERS - 1))]
    return map(operator.add, itertools.count(0.0, 1 / weight), itertools.cycle(delays))
