"""The thresholds that the later of two runs misses, and the journeys that now fail."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from ...core.errors import UsageError
from ...core.run import EndpointResult, JourneyResult, Run
from ...core.thresholds import Threshold, overridden, parse_threshold
from ..distribution import Distribution

_Result: TypeAlias = EndpointResult | JourneyResult
_THE_RUN = "The run"


def missed_thresholds(before: Run, after: Run, given: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Each in words, and whether the earlier run met it. `given` adds to the later run's own."""
    old, new = _results(before), _results(after)
    asked = [parse_threshold(text) for text in given]
    for scope in {scope for scope, _ in asked} - {"", *new}:
        raise UsageError(
            f"--threshold: the later run has no endpoint or journey {scope!r}.",
            "Name it as its report does, such as 'GET /users: p99<500'.",
        )
    if "fuzz" in (before.command, after.command):
        return
    general = [it for scope, it in asked if not scope]
    for name, result in new.items():
        own = [it for scope, it in asked if scope == name]
        if isinstance(result, EndpointResult):
            stored = _parsed((result.thresholds or after.thresholds).others)
            own = [*stored, *(it for it in general if not it.is_rate), *own]
        else:
            own = [*_parsed(result.thresholds), *own]
        for threshold in overridden(own):
            was = _figure(threshold, old[name]) if name in old else None
            yield from _missed(name, threshold, was, _figure(threshold, result))
    for threshold in overridden([*_parsed([after.thresholds.least_rps]), *general]):
        if threshold.is_rate:
            yield from _missed(
                _THE_RUN, threshold, before.summary.overall_rps, after.summary.overall_rps
            )


def broken_journeys(before: Run, after: Run) -> Iterator[str]:
    worked = {it.name for it in before.journeys if it.status in ("PASSED", "DEGRADED")}
    for journey in after.journeys:
        if journey.name in worked and journey.status == "FAILED":
            yield f"{journey.name}: the journey now fails: {journey.reason}"


def _results(run: Run) -> dict[str, _Result]:
    return {it.endpoint: it for it in run.endpoints} | {it.name: it for it in run.journeys}


def _parsed(texts: Sequence[str | None]) -> list[Threshold]:
    return [parse_threshold(text)[1] for text in texts if text]


def _figure(threshold: Threshold, result: _Result) -> float | None:
    if threshold.is_of_streams:  # a report holds three percentiles of each measure
        stream = result.stream if isinstance(result, EndpointResult) else None
        if threshold.figure == "goodput":
            return stream.goodput_pct / 100 if stream and stream.goodput_pct is not None else None
        return getattr(stream, threshold.name + "_ms" * bool(threshold.measure), None)
    times = Distribution.decode(result.histogram)
    if threshold.is_rate or not times.size:
        return result.rps if threshold.is_rate else None
    return times.mean if threshold.percent is None else times.quantile(threshold.percent / 100)


def _missed(
    name: str, threshold: Threshold, was: float | None, now: float | None
) -> Iterator[tuple[str, bool]]:
    if now is not None and not threshold.holds(now):
        earlier = "" if was is None else f" (it was {was:,.1f})"
        yield (
            f"{name} has {threshold.missed(now)}{earlier}",
            was is not None and threshold.holds(was),
        )
