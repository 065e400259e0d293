"""How a rate or a concurrency changes over time. Pure functions of elapsed time and count."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from ...core.plan import Load, Plan, Stage


@dataclass(frozen=True)
class Profile:
    """A level that follows the stages from 0, and then stays."""

    stages: tuple[Stage, ...]

    @classmethod
    def steady(cls, level: float) -> "Profile":
        return cls((Stage(0, level),))

    @classmethod
    def of_rate(cls, load: Load) -> "Profile":
        staged = load.stages and load.staged == "rate"
        return cls(load.stages) if staged else cls.steady(load.rate or 0.0)

    @classmethod
    def of_concurrency(cls, load: Load) -> "Profile":
        staged = load.stages and load.staged == "concurrency"
        return cls(load.stages) if staged else cls.steady(load.concurrency)

    def warming(self) -> "Profile":
        """Steady at the first level that the stages aim for."""
        return self.steady(next((stage.level for stage in self.stages if stage.level), 0.0))

    def level(self, elapsed: float) -> float:
        for start, seconds, level, slope in self._lines():
            if elapsed < start + seconds:
                return level + slope * (elapsed - start)
        return 0.0

    def total(self, elapsed: float) -> float:
        """The requests that are due by then, when the level is a rate."""
        spans = (
            (min(seconds, elapsed - start), level, slope)
            for start, seconds, level, slope in self._lines()
            if start < elapsed
        )
        return sum((level + slope * span / 2) * span for span, level, slope in spans)

    def times(self, positions: Iterator[float]) -> Iterator[float]:
        """The inverse of `total`, for positions that rise. Ends if the rate ends at 0."""
        position, passed = next(positions), 0.0
        for start, seconds, level, slope in self._lines():
            if not level and not slope:
                continue
            area = (level + slope * seconds / 2) * seconds if slope else level * seconds
            while (ahead := position - passed) < area:
                if slope:
                    root = math.sqrt(max(0.0, level * level + 2 * slope * ahead))
                    yield start + (root - level) / slope
                else:
                    yield start + ahead / level
                position = next(positions)
            passed += area

    def _lines(self) -> Iterator[tuple[float, float, float, float]]:
        """Each straight line's start, length, first level and slope."""
        start = level = 0.0
        for stage in self.stages:
            if stage.seconds:
                yield start, stage.seconds, level, (stage.level - level) / stage.seconds
            start, level = start + stage.seconds, stage.level
        yield start, math.inf, level, 0.0


def arrivals(plan: Plan, rate: Profile) -> Iterator[float]:
    """When this shard's requests are due, in seconds from the start. Shards take turns."""
    if plan.load.arrival == "constant":
        return rate.times(count(float(plan.shard), plan.shards))
    return rate.times(_poisson(random.Random(f"{plan.seed}/{plan.shard}"), plan.shards))


def _poisson(rng: random.Random, mean_gap: float) -> Iterator[float]:
    position = 0.0
    while True:
        position += rng.expovariate(1 / mean_gap)
        yield position
