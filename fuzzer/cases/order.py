"""Putting cases in an order where every prefix is a fair sample."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from ...core.case import Case

T = TypeVar("T")


def interleave(streams: Iterable[Iterable[T]], new_each_round: int = 24) -> Iterator[T]:
    """One item from each stream in turn. Streams are opened only as they are needed."""
    waiting = iter(streams)
    active: deque[Iterator[T]] = deque()
    while True:
        earlier, opened = len(active), 0
        for stream in islice(waiting, new_each_round):
            opened += 1
            yield from _take(iter(stream), active)
        if not earlier and not opened:
            return
        for _ in range(earlier):
            yield from _take(active.popleft(), active)


def _take(stream: Iterator[T], active: deque[Iterator[T]]) -> Iterator[T]:
    for item in islice(stream, 1):
        active.append(stream)
        yield item


def by_cost(streams: Iterable[tuple[float, Iterable[T]]]) -> Iterator[T]:
    """The nth item of a stream comes at n times the stream's cost."""
    heap = [(cost, at, cost, iter(stream)) for at, (cost, stream) in enumerate(streams)]
    heapq.heapify(heap)
    while heap:
        due, at, cost, stream = heapq.heappop(heap)
        for item in islice(stream, 1):
            heapq.heappush(heap, (due + cost, at, cost, stream))
            yield item


def spread(cases: Iterable[Case], count: int) -> list[Case]:
    """Up to `count` of the cases, over as many different spots as they have."""
    by_spot: dict[object, list[Case]] = {}
    for case in cases:
        by_spot.setdefault(case.changed, []).append(case)
    return list(islice(interleave(by_spot.values(), len(by_spot)), count))
