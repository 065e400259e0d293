"""One shard's draws from a plan's feeds. Shards take turns, so no two draw one row in turn."""

import itertools
import json
import random
from array import array
from collections.abc import Callable, Iterator

from ...core.feed import Feed
from ...core.operation import Json
from ...core.plan import Plan
from ...core.template import folded
from .packer import Values

_MOST_UNPACKED = 20_000  # rows of a feed that are kept ready for use
_MOST_REDRAWS = 100
_SKEW = 7.2  # a fifth of the rows then get four fifths of the draws


class FeedEmptyError(Exception):
    """Each row of a feed that gives them once has been drawn."""


class Feeds:
    def __init__(self, plan: Plan) -> None:
        self.drawn: dict[str, int] = {}  # how far each feed has got that gives its rows once
        self._plan = plan
        self._rows = {name: _reader(feed) for name, feed in plan.feeds.items()}
        self._draws: dict[tuple[str, str], Callable[[], Values]] = {}

    def draw(self, name: str, endpoint: str) -> Callable[[], Values]:
        """Each endpoint goes through a feed by itself, unless a row may be used only once."""
        key = name, "" if self._plan.feeds[name].draw == "once" else endpoint
        if key not in self._draws:
            self._draws[key] = self._drawn(name, endpoint).__next__
        return self._draws[key]

    def _drawn(self, name: str, endpoint: str) -> Iterator[Values]:
        plan, feed, row = self._plan, self._plan.feeds[name], self._rows[name]
        if feed.draw == "once":
            return map(row, iter(self._next_unused(name), None))
        if feed.draw == "turn":
            turns = itertools.count(feed.used + plan.shard, plan.shards)
            return map(row, map(feed.count.__rmod__, turns))
        chance = random.Random(f"{plan.seed}/{plan.shard}/{name}/{endpoint}/{feed.used}").random
        power = _SKEW if feed.draw == "skewed" else 1
        return (row(int(feed.count * it**power)) for it in iter(chance, None))

    def _next_unused(self, name: str) -> Callable[[], int]:
        feed = self._plan.feeds[name]
        turns = itertools.count(feed.used + self._plan.shard, self._plan.shards)

        whose = " after" if self._plan.shards == 1 else " for a worker, which has a share of"

        def take() -> int:
            if (index := next(turns)) >= feed.count:
                raise FeedEmptyError(f"{feed.label} ran out{whose} its {feed.count:,} rows")
            self.drawn[name] = index + 1
            return index

        return take


def _supplied(feed: Feed) -> Json:
    for _ in range(_MOST_REDRAWS):
        value = feed.value(0)
        if folded(value) not in feed.unseen and (feed.only is None or folded(value) in feed.only):
            return value
    raise FeedEmptyError(f"{feed.label} kept giving values that could name an existing row")


def _reader(feed: Feed) -> Callable[[int], Values]:
    slots = feed.slots
    if feed.supplier:
        return lambda index: dict.fromkeys(slots, _supplied(feed))
    if not feed.packed:
        return lambda index: dict.fromkeys(slots, feed.value(index))
    lines, ends = bytearray(), array("I", [0])
    for piece in feed.pieces():
        lines += piece
    for _ in range(feed.count):
        ends.append(lines.index(b"\n", ends[-1]) + 1)

    def row(index: int) -> Values:
        return dict(zip(slots, json.loads(lines[ends[index] : ends[index + 1]]), strict=True))

    return [*map(row, range(feed.count))].__getitem__ if feed.count <= _MOST_UNPACKED else row
