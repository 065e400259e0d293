"""Whether an endpoint has missed its thresholds, and whether that could be chance."""

import math
from typing import NamedTuple

from .plan import EndpointPlan
from .success import failures_in_words
from .tally import EndpointTally

FEWEST_WITNESSES = 3  # a threshold is not missed on the word of fewer answers

_SIGMAS = 3.0  # wide, because a run asks again four times a second
_FEWEST = 10
_ABOVE_P95 = 0.05


class Breach(NamedTuple):
    endpoint: str
    reason: str
    bad: int
    total: int
    allowed: float  # the share that may be bad
    slow: bool = False  # the answers were good, but late

    @property
    def excess(self) -> float:
        """The share of bad requests, over the share allowed."""
        return self.bad / max(self.allowed * self.total, 1e-9)

    @property
    def certain(self) -> bool:
        """For a count that is still growing, and is looked at again and again."""
        return self.beyond_chance and (self.total >= _FEWEST or not self.allowed)

    @property
    def beyond_chance(self) -> bool:
        if not self.allowed:  # no number of good answers could make up for it
            return True
        expected = self.allowed * self.total
        margin = _SIGMAS * math.sqrt(expected * (1 - self.allowed)) + 1
        return self.bad >= FEWEST_WITNESSES and self.bad > expected + margin


def find_breach(limits: EndpointPlan, counts: EndpointTally) -> Breach | None:
    """One that is certain, if any is."""
    return max(breaches(limits, counts), key=lambda breach: breach.certain, default=None)


def breaches(limits: EndpointPlan, counts: EndpointTally) -> list[Breach]:
    name, found = limits.endpoint, []
    errors, requests = counts.errors, counts.requests
    if exceeds(errors, requests, limits.error_rate):
        reason = f"an error rate of {errors / requests:.1%}, above {limits.error_rate * 100:g}%"
        found.append(Breach(name, reason, errors, requests, limits.error_rate))
    failures, happy = counts.unsuccessful, counts.happy_requests
    if exceeds(failed := sum(failures.values()), happy, 1 - limits.min_success):
        reason = (
            f"a success rate of {1 - failed / happy:.1%}, below {limits.min_success * 100:g}%"
            f" ({failures_in_words(failures)})"
        )
        found.append(Breach(name, reason, failed, happy, 1 - limits.min_success))
    latency = counts.latency
    p95 = latency.percentile(95)
    if p95 is not None and p95 > limits.p95_ms:
        reason = f"a p95 of {p95:,.1f} ms, above {limits.p95_ms:g} ms"
        late = latency.count_above(limits.p95_ms)
        found.append(Breach(name, reason, late, latency.count, _ABOVE_P95, slow=True))
    return found


def exceeds(bad: int, total: int, allowed: float) -> bool:
    """Exactly the allowed share is within it, however the floats round."""
    return bad > allowed * total * (1 + 1e-9)
