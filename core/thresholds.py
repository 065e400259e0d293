"""A threshold as users write it, such as `p99<500`, `ttft_p95<1s` or `GET /users: rps>200`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

MEASURES = ("first_event", "gap", "duration", "ttft", "tpot")  # the times of a stream
STARTS = frozenset({"first_event", "ttft"})
_FLOORS = {"rps": "a second", "tokens_per_s": "tokens a second", "events_per_s": "events a second"}
_FIGURE = r"p\(?\d+(?:\.\d+)?\)?|max|mean|avg|med"
_FORM = re.compile(
    rf"(?is)\s*(?:(.+):)?\s*(?=\w)(?:({'|'.join((*_FLOORS, 'goodput'))})"
    rf"|(?:({'|'.join(MEASURES)})[_. ]?)?({_FIGURE})?(?:_ms)?)"
    r"\s*([<>])(=?)\s*(\d+(?:\.\d+)?)\s*(ms|s|%)?\s*"
)
_OTHER_NAMES = {"avg": "mean", "med": "p50", "": "p95"}  # the first two as k6 has them


@dataclass(frozen=True)
class Threshold:
    figure: str  # of times: "p99.9", "max" or "mean". Or else a rate, or "goodput"
    limit: float  # milliseconds, a rate or a share
    inclusive: bool = False
    measure: str = ""  # which times; the latency if none

    def __str__(self) -> str:
        limit = f"{self.limit:.6f}".rstrip("0").rstrip(".")
        return f"{self.name}{'>' if self.is_floor else '<'}{'=' * self.inclusive}{limit}"

    @property
    def name(self) -> str:
        return f"{self.measure}_{self.figure}" if self.measure else self.figure

    @property
    def is_rate(self) -> bool:
        """Of requests, or of journeys."""
        return self.figure == "rps"

    @property
    def is_floor(self) -> bool:
        return self.figure in (*_FLOORS, "goodput")

    @property
    def is_of_streams(self) -> bool:
        return bool(self.measure) or (self.is_floor and not self.is_rate)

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
        return round(1 / share) if share and self.measure != "gap" else 1

    def holds(self, value: float) -> bool:
        if value == self.limit:
            return self.inclusive
        return (value > self.limit) == self.is_floor

    def missed(self, value: float) -> str:
        if self.figure == "goodput":
            return f"a goodput of {value:.1%}, against {self}"
        if self.is_floor:
            return f"{value:,.1f} {_FLOORS[self.figure]}, against {self}"
        return f"a {self.name} of {value:,.1f} ms, against {self}"


def parse_threshold(text: str) -> tuple[str, Threshold]:
    """The endpoint or journey that it names, if any, and the threshold. Raises ValueError."""
    found = _FORM.fullmatch(text)
    if found is None:
        raise ValueError("not a threshold")
    floor, measure, figure, sign, equal, number, unit = (it.lower() for it in found.groups("")[1:])
    figure = f"p{float(figure.strip('p()')):g}" if figure.startswith("p") else figure
    limit = float(number) * {"s": 1000, "%": 0.01}.get(unit, 1)
    threshold = Threshold(
        floor or _OTHER_NAMES.get(figure, figure), round(limit, 6), bool(equal), measure
    )
    units = ("", "%") if floor == "goodput" else ("",) if floor else ("", "ms", "s")
    if not (floor or measure or figure) or bool(floor) != (sign == ">") or unit not in units:
        raise ValueError("a time has an upper limit, and a rate a lower one")
    is_share = floor != "goodput" or limit <= 1
    if (
        not (0.001 <= limit < 1e12 and is_share)
        or threshold.percent == 0
        or (threshold.percent or 0) > 100
    ):
        raise ValueError("out of range")
    return (found[1] or "").strip(), threshold


def checked(text: str) -> str:
    parse_threshold(text)
    return text


def overridden(thresholds: Iterable[Threshold]) -> tuple[Threshold, ...]:
    """The last one for each figure."""
    return tuple({threshold.name: threshold for threshold in thresholds}.values())


def limits_for_one(
    p95_ms: float, others: Iterable[Threshold], *, streamed: bool
) -> dict[str, float]:
    """What a single answer must keep within to count for goodput, by measure. A limit on the start
    of a stream takes the place of the p95, which is of that same wait."""
    limits: dict[str, float] = {}
    for it in (it for it in others if not it.is_floor):
        limits[it.measure] = min(it.limit, limits.get(it.measure, it.limit))
    if not (streamed and limits.keys() & STARTS):
        limits[""] = min(p95_ms, limits.get("", p95_ms))
    return limits
