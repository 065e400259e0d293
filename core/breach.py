"""Whether an endpoint has missed its thresholds, and whether that could be chance."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .histogram import Histogram
from .plan import EndpointPlan, JourneyPlan, Plan
from .success import failures_in_words
from .tally import EndpointTally, JourneyTally, Tally
from .thresholds import MEASURES, STARTS, Threshold

FEWEST_WITNESSES = 3  # a threshold is not missed on the word of fewer answers

_SIGMAS = 3.0  # wide, because a run asks again four times a second
_FEWEST = 10
_ABOVE_P95 = 0.05
_FAR = 0.8  # a mean or a rate that is this far from its limit will not come back to it
_RATE_SETTLES = 5.0  # seconds


class Breach(NamedTuple):
    endpoint: str
    reason: str
    bad: int
    total: int
    allowed: float  # the share that may be bad
    slow: bool = False  # the answers were good, but late
    settled: bool | None = None  # whether it is beyond chance, where no share of answers says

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
        if self.settled is not None:
            return self.settled
        if not self.allowed:  # no number of good answers could make up for it
            return True
        expected = self.allowed * self.total
        margin = _SIGMAS * math.sqrt(expected * (1 - self.allowed)) + 1
        return self.bad >= FEWEST_WITNESSES and self.bad > expected + margin


def plan_breaches(plan: Plan, tally: Tally) -> list[Breach]:
    """Of the thresholds that a higher load makes harder to meet."""
    endpoints = (it for it in plan.endpoints if it.endpoint in tally.endpoints)
    found = [b for it in endpoints for b in breaches(it, tally.endpoints[it.endpoint])]
    journeys = (it for it in plan.journeys if it.name in tally.journeys)
    return found + [b for it in journeys for b in journey_breaches(it, tally.journeys[it.name])]


def journey_breaches(journey: JourneyPlan, counts: JourneyTally) -> list[Breach]:
    name, found = f"the journey {journey.name}", []
    broken, allowed = counts.broke_off.total(), 1 - journey.min_success
    if exceeds(broken, counts.ended, allowed):
        [(step, _)] = counts.broke_off.most_common(1)
        reason = f"{broken:,} of {counts.ended:,} break off, most at {step}"
        found.append(Breach(name, reason, broken, counts.ended, allowed))
    return found + latency_breaches(name, journey.thresholds, counts.durations)


def rate_breaches(plan: Plan, tally: Tally) -> list[Breach]:
    """A journey's rate is of those that were completed."""
    counts = {it.endpoint: tally.endpoints.get(it.endpoint) for it in plan.endpoints}
    counted = [
        (it.endpoint, it.thresholds, found.requests if (found := counts[it.endpoint]) else 0)
        for it in plan.endpoints
    ]
    for journey in plan.journeys:
        completed = tally.journeys.get(journey.name, JourneyTally()).durations.count
        counted.append((f"the journey {journey.name}", journey.thresholds, completed))
    counted.append(("the run", (plan.least_rps,) if plan.least_rps else (), tally.requests))
    is_steady = tally.seconds >= _RATE_SETTLES and not plan.load.stages
    rates = [
        (name, it, n / (tally.seconds or math.inf))
        for name, its, n in counted
        for it in its
        if it.is_rate
    ]
    rates += [
        (endpoint.endpoint, it, rate)
        for endpoint in plan.endpoints
        for it in endpoint.thresholds
        if it.figure == "tokens_per_s" and (found := counts[endpoint.endpoint])
        if (rate := stream_figure(it, found)) is not None
    ]
    return [
        Breach(name, it.missed(rate), 1, _FEWEST, 0, True, is_steady and rate < _FAR * it.limit)
        for name, it, rate in rates
        if not it.holds(rate)
    ]


def figure_of(threshold: Threshold, latency: Histogram) -> float | None:
    """The time that a threshold limits."""
    return latency.mean() if threshold.percent is None else latency.percentile(threshold.percent)


def latency_breaches(
    name: str, thresholds: Iterable[Threshold], times: Histogram, measure: str = ""
) -> list[Breach]:
    found = []
    for threshold in (it for it in thresholds if not it.is_floor and it.measure == measure):
        value = figure_of(threshold, times)
        if value is None or threshold.holds(value):
            continue
        late, reason = max(1, times.count_above(threshold.limit)), threshold.missed(value)
        if threshold.percent is None:  # one very slow answer can carry a mean for a while
            is_far = _FAR * value > threshold.limit and late >= _FEWEST
            found.append(Breach(name, reason, late, times.count, 0.5, slow=True, settled=is_far))
        else:
            found.append(Breach(name, reason, late, times.count, 1 - threshold.percent / 100, True))
    return found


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
    latency, p95 = counts.latency, missed_p95(limits.p95_ms, limits.thresholds, counts)
    if p95 is not None:
        reason = f"a p95 of {p95:,.1f} ms, above {limits.p95_ms:g} ms"
        late = latency.count_above(limits.p95_ms)
        found.append(Breach(name, reason, late, latency.count, _ABOVE_P95, slow=True))
    return found + other_breaches(name, limits.thresholds, counts)


def missed_p95(limit: float, others: Sequence[Threshold], counts: EndpointTally) -> float | None:
    """A limit on the start of a stream takes its place."""
    is_replaced = (
        counts.stream and counts.stream.streams and any(it.measure in STARTS for it in others)
    )
    p95 = counts.latency.percentile(95)
    return p95 if p95 is not None and p95 > limit and not is_replaced else None


def other_breaches(
    name: str, thresholds: Sequence[Threshold], counts: EndpointTally
) -> list[Breach]:
    found, stream = latency_breaches(name, thresholds, counts.latency), counts.stream
    if stream is None:
        return found
    found += [
        b for it in MEASURES for b in latency_breaches(name, thresholds, stream.times(it), it)
    ]
    for it in thresholds:
        value = stream_figure(it, counts) if it.figure in ("goodput", "events_per_s") else None
        if value is None or it.holds(value):
            continue
        happy, reason = counts.happy_requests, it.missed(value)
        if it.figure == "goodput":
            found.append(Breach(name, reason, happy - stream.good, happy, 1 - it.limit, slow=True))
        else:
            found.append(Breach(name, reason, stream.streams, stream.streams, 0.5, slow=True))
    return found


def stream_figure(threshold: Threshold, counts: EndpointTally) -> float | None:
    """None where the endpoint's answers have no such figure."""
    stream = counts.stream
    if stream is None or not threshold.is_of_streams:
        return None
    if threshold.measure:
        return figure_of(threshold, stream.times(threshold.measure))
    if threshold.figure == "goodput":
        return stream.good / counts.happy_requests if counts.happy_requests else None
    return stream.tokens_per_s if threshold.figure == "tokens_per_s" else stream.events_per_s


def exceeds(bad: int, total: int, allowed: float) -> bool:
    """Exactly the allowed share is within it, however the floats round."""
    return bad > allowed * total * (1 + 1e-9)
