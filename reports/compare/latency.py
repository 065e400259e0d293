"""Whether latency changed by more than chance alone could. It is compared as log ratios.

The histograms tell the noise within a run. The tolerance stands for the drift between runs, which
no single run can show. The two are independent, so a change must exceed the root of the sum of
their squares, and with that each of them.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist, fmean, geometric_mean, median, variance

from ...core.run import EndpointResult, Run
from ..distribution import Distribution
from .changes import Movement, Verdict

_SLOPE_Z = 1.96
_FEWEST_VALUES = 5
_FEWEST_SECONDS = 4
_MAD_TO_DEVIATION = 1.4826
SMALLEST_MS = 0.25  # below this, a change is the scheduler's rather than the server's
_FEWEST_ENDPOINTS = 3
_FEWEST_FOR_QUEUE = 3
_FEWEST_AT_CAPACITY = 3
_FASTEST = 0.05  # the quantile of the answers that hardly waited
_MOST_EXTRA_LOAD = 1.25
_OF_STREAMS = ("ttft", "tpot", "gap", "duration")  # the first event is the latency

Pair = tuple[EndpointResult, EndpointResult]


@dataclass(frozen=True)
class Estimate:
    log: float
    variance: float
    draws: float  # the independent observations behind it


def estimate(latencies: Distribution, share: float, rounds: float) -> Estimate | None:
    """A quantile and its sampling variance, or None when there are too few values to tell.

    The variance comes from the histogram's own slope around the quantile (McKean and Schrader's
    estimator), so no shape is assumed. Requests in flight together meet the same pause or queue,
    so a run holds no more independent draws than it had `rounds` of them.
    """
    draws = min(latencies.size, rounds)
    if share > 0.5 and draws * (1 - share) < _FEWEST_VALUES:
        return None
    if latencies.size < _FEWEST_VALUES:
        return None
    spread = math.sqrt(share * (1 - share))
    step = min(_SLOPE_Z * spread / math.sqrt(latencies.size), 1 - share)
    rise = math.log(latencies.quantile(share + step) / latencies.quantile(share - step))
    variance = (rise / (2 * step) * spread) ** 2 / draws
    return Estimate(math.log(latencies.quantile(share)), variance, draws)


@dataclass(frozen=True)
class Wander:
    """How far a figure moved from second to second of a run, with the machine's changing pace."""

    deviation: float = 0.0
    seconds: int = 1

    @classmethod
    def of(cls, values: list[float]) -> "Wander":
        logs = [math.log(value) for value in values if value > 0]
        if len(logs) < _FEWEST_SECONDS:
            return cls()
        middle = median(logs)
        return cls(_MAD_TO_DEVIATION * median(abs(value - middle) for value in logs), len(logs))

    def variance(self, most: float = math.inf) -> float:
        """What the whole run's figure owes to it. `most` bounds the deviation."""
        return min(self.deviation, most) ** 2 / self.seconds


def breadth(latencies: Distribution, share: float) -> float:
    """The deviation of single latencies around a quantile, were they log-normal."""
    low, high = (0.05, 0.95) if share == 0.5 else (0.5, 0.99)
    normal = NormalDist()
    rise = math.log(latencies.quantile(high) / latencies.quantile(low))
    return rise / (normal.inv_cdf(high) - normal.inv_cdf(low))


def margin(variance: float, draws: float, chance: float) -> float:
    """What noise exceeds, upward, with that chance: Student's t, by Fisher's expansion."""
    z = NormalDist().inv_cdf(1 - chance)
    freedom = max(draws - 1, 2)
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    return t * math.sqrt(variance)


@dataclass(frozen=True)
class _Side:
    """What one run says of its own steadiness."""

    rounds: dict[float, float]  # its independent draws, by quantile
    wander: dict[float, Wander]

    @classmethod
    def of(cls, run: Run) -> "_Side":
        seconds = [second for second in run.series if second.requests]
        requests, in_flight = sum(result.requests for result in run.endpoints), _in_flight(run)
        # Kish's design effect. A tail is made by pauses, which all requests in flight share.
        together = {0.5: 1 + (in_flight - 1) * _queueing(run), 0.95: in_flight}
        return cls(
            {share: max(requests / alike, 1) for share, alike in together.items()},
            {
                0.5: Wander.of([second.p50_ms or 0 for second in seconds]),
                0.95: Wander.of([second.p95_ms or 0 for second in seconds]),
            },
        )

    def estimate(self, result: EndpointResult, share: float) -> Estimate | None:
        return estimate(Distribution.decode(result.histogram), share, self.rounds[share])

    def wandered(self, result: EndpointResult, share: float) -> float:
        """An endpoint's pace cannot have varied more than its own latencies did."""
        return self.wander[share].variance(breadth(Distribution.decode(result.histogram), share))


class LatencyTest:
    def __init__(self, before: Run, after: Run, tolerance: float) -> None:
        self._sides = _Side.of(before), _Side.of(after)
        self._tolerance = math.log1p(tolerance)

    def quantile(self, pair: Pair, share: float, chance: float) -> Movement:
        old, new = (result.p50_ms if share == 0.5 else result.p95_ms for result in pair)
        first, second = (side.estimate(r, share) for side, r in zip(self._sides, pair, strict=True))
        if not (old and new and first and second):
            return Movement(old, new)
        spread = first.variance + second.variance
        spread += sum(side.wandered(r, share) for side, r in zip(self._sides, pair, strict=True))
        return self._judge(old, new, margin(spread, first.draws + second.draws - 1, chance))

    def streams(self, pair: Pair, chance: float) -> dict[str, Movement]:
        """The median of each other measure of a stream. A report holds only its percentiles, so the
        noise is that of log-normal times with this p95."""
        found = {}
        for measure in _OF_STREAMS:
            medians, spread, draws = [], 0.0, 0.0
            for side, result in zip(self._sides, pair, strict=True):
                p50, p95 = (getattr(result.stream, f"{measure}_p{n}_ms", None) for n in (50, 95))
                if result.stream and p50 and p95 and result.stream.streams >= _FEWEST_VALUES:
                    own = min(result.stream.streams, side.rounds[0.5])
                    deviation = math.log(p95 / p50) / NormalDist().inv_cdf(0.95)
                    medians.append(p50)
                    spread, draws = spread + math.pi / 2 * deviation**2 / own, draws + own
            if len(medians) == 2:
                noise = margin(spread, draws - 1, chance / len(_OF_STREAMS))
                found[f"{measure}_p50"] = self._judge(medians[0], medians[1], noise)
        return found

    def overall(self, pairs: list[Pair], chance: float) -> Movement | None:
        """All endpoints together, which can show a slowdown that is too thin in each."""
        medians = [(old.p50_ms, new.p50_ms) for old, new in pairs if old.p50_ms and new.p50_ms]
        if len(medians) < _FEWEST_ENDPOINTS:
            return None
        spread = variance(math.log(new / old) for old, new in medians) / len(medians)
        for side, results in zip(self._sides, zip(*pairs, strict=True), strict=True):
            # The endpoints shared their rounds, so that part of their noise does not average out.
            found = [e for result in results if (e := side.estimate(result, 0.5))]
            spread += (
                fmean([e.variance * e.draws for e in found] or [spread * len(medians)])
                / side.rounds[0.5]
            )
        old, new = (geometric_mean(column) for column in zip(*medians, strict=True))
        draws = sum(side.rounds[0.5] for side in self._sides) - 1
        spread += sum(side.wander[0.5].variance() for side in self._sides)
        return self._judge(old, new, margin(spread, draws, chance))

    def _judge(self, old: float, new: float, noise: float) -> Movement:
        size = abs(math.log(new / old))
        verdict: Verdict = "worse" if new > old else "better"
        if size <= self._tolerance or abs(new - old) < SMALLEST_MS:
            verdict = "same"
        elif size <= math.hypot(noise, self._tolerance):
            verdict = "unclear"
        return Movement(old, new, verdict, math.expm1(min(noise, 10)))


def at_capacity(before: Run, after: Run, pair: Pair, tolerance: float) -> Movement:
    """The medians of two capacity searches, which ended at other rates and near a queue.

    A queue stretches the median, but some answers get past it. So it takes the fastest answers of
    one run being slower than the median of the other, under no more load to speak of.
    """
    old, new = (result.p50_ms for result in pair)
    found = [Distribution.decode(result.histogram) for result in pair]
    if not (old and new) or min(each.size for each in found) < _FEWEST_AT_CAPACITY:
        return Movement(old, new)
    if max(old, new) <= min(old, new) * (1 + tolerance) or abs(new - old) < SMALLEST_MS:
        return Movement(old, new, "same")
    rates = [run.summary.overall_rps for run in (before, after)]
    slow = int(new > old)
    if rates[slow] > _MOST_EXTRA_LOAD * rates[1 - slow]:
        return Movement(old, new)
    quick, floor = min(old, new), found[slow].quantile(_FASTEST)
    if floor <= quick * (1 + tolerance) or floor - quick < SMALLEST_MS:
        return Movement(old, new, "unclear")
    return Movement(old, new, "worse" if slow else "better")


def _queueing(run: Run) -> float:
    """The share of latency that may be a wait in a queue, which requests in flight have in common.

    An endpoint's fastest answer shows what a request costs without that wait.
    """
    found = (Distribution.decode(result.histogram) for result in run.endpoints)
    shares = [1 - d.quantile(0) / d.quantile(0.5) for d in found if d.size >= _FEWEST_FOR_QUEUE]
    return max(shares, default=1)


def _in_flight(run: Run) -> float:
    """How many requests were under way together, by Little's law."""
    busy = sum(result.requests * (result.p50_ms or 0) for result in run.endpoints) / 1000
    return max(busy / run.summary.duration_seconds, 1) if run.summary.duration_seconds else 1
