"""Whether an endpoint has missed its thresholds, and whether that could be chance."""

import math
from typing import NamedTuple

from ..core.plan import EndpointPlan
from ..core.tally import EndpointTally

_SIGMAS = 3.0  # wide, because a run asks again four times a second
_FEWEST = 10


class Breach(NamedTuple):
    endpoint: str
    reason: str
    excess: float  # the share of bad requests, over the share allowed
    certain: bool


def find_breach(limits: EndpointPlan, counts: EndpointTally) -> Breach | None:
    name, requests, errors, latency = (
        limits.endpoint,
        counts.requests,
        counts.errors,
        counts.latency,
    )
    breaches = []
    if errors > limits.error_rate * requests:
        reason = f"an error rate of {errors / requests:.1%}, above {limits.error_rate * 100:g}%"
        breaches.append(Breach(name, reason, *_weigh(errors, requests, limits.error_rate)))
    p95 = latency.percentile(95)
    if p95 is not None and p95 > limits.p95_ms:
        reason = f"a p95 of {p95:,.1f} ms, above {limits.p95_ms:g} ms"
        slow = latency.count_above(limits.p95_ms)
        breaches.append(Breach(name, reason, *_weigh(slow, latency.count, 0.05)))
    return max(breaches, key=lambda breach: breach.certain, default=None)


def _weigh(bad: int, total: int, allowed: float) -> tuple[float, bool]:
    expected = allowed * total
    margin = _SIGMAS * math.sqrt(expected * (1 - allowed)) + (1 if allowed else 0)
    return bad / max(expected, 1e-9), total >= _FEWEST and bad > expected + margin
