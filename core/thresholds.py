"""A threshold as users write it, such as `p99<500` or `GET /users: rps>200`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_FORM = re.compile(
    r"(?is)\s*(?:(.+):)?\s*(?:p\(?(\d+(?:\.\d+)?)\)?|(max|mean|avg|med|rps))"
    r"\s*([<>])(=?)\s*(\d+(?:\.\d+)?)\s*(ms|s)?\s*"
)
_OTHER_NAMES = {"avg": "mean", "med": "p50"}  # as k6 has them


@dataclass(frozen=True)
class Threshold:
    figure: str  # "p99.9", "max", "mean" or "rps"
    limit: float  # milliseconds, or a rate
    inclusive: bool = False

    def __str__(self) -> str:
        limit = f"{self.limit:.6f}".rstrip("0").rstrip(".")
        return f"{self.figure}{'>' if self.is_rate else '<'}{'=' * self.inclusive}{limit}"

    @property
    def is_rate(self) -> bool:
        return self.figure == "rps"

    @property
    def percent(self) -> float | None:
        """The percentile that it limits, if it does."""
        if self.figure == "max":
            return 100.0
        return float(self.figure[1:]) if self.figure.startswith("p") else None

    @property
    def fewest_answers(self) -> int:
        """With fewer, its percentile is just the slowest answer."""
        share = 1 - (self.percent or 100) / 100
        return round(1 / share) if share else 1

    def holds(self, value: float) -> bool:
        if value == self.limit:
            return self.inclusive
        return (value > self.limit) == self.is_rate

    def missed(self, value: float) -> str:
        if self.is_rate:
            return f"{value:,.1f} a second, against {self}"
        return f"a {self.figure} of {value:,.1f} ms, against {self}"


def parse_threshold(text: str) -> tuple[str, Threshold]:
    """The endpoint or journey that it names, if any, and the threshold. Raises ValueError."""
    found = _FORM.fullmatch(text)
    if found is None:
        raise ValueError("not a threshold")
    scope, percent, name, sign, equal, number, unit = found.groups("")
    figure = f"p{float(percent):g}" if percent else _OTHER_NAMES.get(name.lower(), name.lower())
    threshold = Threshold(figure, float(number) * (1000 if unit.lower() == "s" else 1), bool(equal))
    if threshold.is_rate != (sign == ">") or (threshold.is_rate and unit):
        raise ValueError("a time has an upper limit, and a rate a lower one")
    if not 0.001 <= threshold.limit < 1e12 or not 0 < float(percent or 100) <= 100:
        raise ValueError("out of range")
    return scope.strip(), threshold


def checked(text: str) -> str:
    parse_threshold(text)
    return text


def overridden(thresholds: Iterable[Threshold]) -> tuple[Threshold, ...]:
    """The last one for each figure."""
    return tuple({threshold.figure: threshold for threshold in thresholds}.values())
