"""How large a difference chance alone could make. Latencies are compared as log ratios."""

import math
from dataclasses import dataclass
from statistics import NormalDist, median

from ..distribution import Distribution

_SLOPE_Z = 1.96
_FEWEST_VALUES = 5
_FEWEST_SECONDS = 4
_MAD_TO_DEVIATION = 1.4826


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


def chance_of_rise(hits_before: int, before: int, hits_after: int, after: int) -> float:
    """That `after` tries get this many of all the hits, or more, by luck: Fisher's exact test."""
    hits = hits_before + hits_after
    whole = _log_choose(before + after, hits)
    total = 0.0
    for count in range(hits_after, min(hits, after) + 1):
        term = math.exp(_log_choose(after, count) + _log_choose(before, hits - count) - whole)
        total += term
        if term <= total * 1e-9 and count * (before + after) > hits * after:
            break  # past the peak, and the rest adds nothing
    return min(total, 1.0)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
