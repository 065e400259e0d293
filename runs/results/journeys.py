"""Each journey's figures and status."""

from collections.abc import Iterator

from ...core.breach import journey_breaches
from ...core.options import JourneyOptions
from ...core.plan import JourneyPlan
from ...core.run import JourneyResult, Status
from ...core.tally import JourneyTally
from ...core.text import counted
from .verdicts import Measured


def journey_result(journey: JourneyOptions, measured: Measured) -> JourneyResult:
    tally = measured.tally
    counts = tally.journeys.get(journey.name, JourneyTally())
    times, (status, reason) = counts.durations, _status(journey, counts, measured)
    return JourneyResult(
        name=journey.name,
        status=status,
        reason=reason,
        steps=[step.endpoint for step in journey.steps],
        started=counts.started,
        completed=times.count,
        broke_off=dict(counts.broke_off.most_common()),
        rps=round(times.count / tally.seconds, 1) if tally.seconds else 0.0,
        p50_ms=times.percentile(50),
        p95_ms=times.percentile(95),
        p99_ms=times.percentile(99),
        max_ms=times.percentile(100),
        histogram=times.encode() if times.count else "",
        thresholds=list(map(str, journey.thresholds)),
    )


def _status(
    journey: JourneyOptions, counts: JourneyTally, measured: Measured
) -> tuple[Status, str]:
    if journey.name in measured.unsent_journeys:
        return "SKIPPED", measured.unsent_journeys[journey.name]
    if not counts.ended:
        why = "none was started" if not counts.started else "the run ended before any did"
        return "SKIPPED", f"{why}; raise --requests or --duration"
    limits = JourneyPlan(
        journey.name, {}, min_success=journey.min_success, thresholds=journey.thresholds
    )
    for breach in journey_breaches(limits, counts):
        return "DEGRADED" if breach.slow else "FAILED", breach.reason
    if not counts.durations.count:
        return "FAILED", "none was completed"
    missed = measured.missed_rates.get(f"the journey {journey.name}")
    return ("DEGRADED", missed) if missed else ("PASSED", "")


def journey_reasons(results: list[JourneyResult]) -> Iterator[str]:
    """A journey that was asked for and not measured fails the suite too."""
    for status in ("FAILED", "DEGRADED", "SKIPPED"):
        if count := sum(result.status == status for result in results):
            yield f"{counted(count, 'journey')} {status}"
