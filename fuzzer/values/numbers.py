"""The numbers that a schema allows, worked out exactly."""

import math
from dataclasses import dataclass
from fractions import Fraction

from ...core.operation import Json
from ...core.schema import INTEGER_FORMATS
from .merge import Shape
from .shapes import type_of

Number = int | float
MODEST = 100_000  # a request that is meant to succeed asks for more only if it is told to


def is_immodest(value: Json) -> bool:
    return type(value) in (int, float) and abs(value) > MODEST


def modest_among(values: list[Json]) -> list[Json]:
    """Without the huge numbers, unless there is nothing else."""
    return [value for value in values if not is_immodest(value)] or values


def _exact(number: Number) -> Fraction:
    return Fraction(str(number))  # 0.1 as it was written, not as binary holds it


def _plain(number: Fraction) -> Number:
    return int(number) if number.denominator == 1 or abs(number) > 2**53 else float(number)


@dataclass(frozen=True)
class NumberRange:
    """Both ends are allowed values. None is no end; no step is any number."""

    low: Fraction | None
    high: Fraction | None
    step: Fraction | None

    @classmethod
    def of(cls, shape: Shape) -> "NumberRange":
        step = _exact(shape["multipleOf"]) if shape.get("multipleOf") else None
        if type_of(shape) == "integer":
            step = Fraction(step.numerator if step else 1)
        floor, ceiling = INTEGER_FORMATS.get(shape.get("format", ""), (None, None))
        lows = _ends((shape.get("minimum"), floor), shape.get("exclusiveMinimum"), step, 1)
        highs = _ends((shape.get("maximum"), ceiling), shape.get("exclusiveMaximum"), step, -1)
        return cls(max(lows, default=None), min(highs, default=None), step)

    def nearest(self, target: Number) -> Number:
        number = _exact(target)
        if self.step:
            number = math.ceil(number / self.step) * self.step
        if self.low is not None:
            number = max(number, self.low)
        if self.high is not None:
            number = min(number, self.high)
        return _plain(number)

    def at(self, share: float) -> Number:
        """A short number that far along a span with two ends."""
        low, high = self.low or Fraction(), self.high or Fraction()
        return self.nearest(_plain(round(low + (high - low) * _exact(share), 4)))

    def inside(self, wanted: range) -> tuple[int, int]:
        """Whole numbers to draw from: `wanted`, slid and cut to lie within the span."""
        width = (len(wanted) - 1) * math.ceil(self.step or 1)
        start = wanted.start
        if self.high is not None and start > self.high:
            start = math.floor(self.high) - width
        if self.low is not None:
            start = max(start, math.ceil(self.low))
        end = start + width if self.high is None else min(start + width, math.floor(self.high))
        return start, max(start, end)

    def end(self, side: int) -> Number | None:
        """The least (-1) or greatest (1) allowed number."""
        bound = self.low if side < 0 else self.high
        return None if bound is None else _plain(bound)

    def past(self, side: int) -> Number | None:
        """One step beyond that end."""
        bound = self.low if side < 0 else self.high
        return None if bound is None else _plain(bound + side * (self.step or 1))


def _ends(
    inclusive: tuple[Number | None, ...],
    exclusive: Number | None,
    step: Fraction | None,
    inward: int,
) -> list[Fraction]:
    ends = [_exact(end) for end in inclusive if end is not None and abs(end) != math.inf]
    if exclusive is not None and abs(exclusive) != math.inf:
        bound = _exact(exclusive)
        margin = step / 10**9 if step else max(Fraction(1, 10**6), abs(bound) / 10**12)
        ends.append(bound + inward * margin)
    return [inward * math.ceil(inward * end / step) * step if step else end for end in ends]
