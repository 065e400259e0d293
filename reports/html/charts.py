"""What each chart shows. `static/charts.js` hands it to Chart.js."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from statistics import fmean
from typing import Any, Literal

from ...core.run import Capacity, Run, Second, StatusCounts
from ...core.text import plain
from .. import content
from ..distribution import Distribution

_PERCENTILES = (10, 25, 50, 75, 90, 95, 99, 99.9, 99.99)
_MOST_POINTS = 300
_MOST_BARS = 10
_ANSWERS: Mapping[str, tuple[str, Callable[[StatusCounts], int]]] = {
    "2xx": ("green", lambda counts: counts.status_2xx),
    "3xx": ("blue", lambda counts: counts.status_3xx),
    "4xx": ("amber", lambda counts: counts.status_4xx),
    "5xx": ("red", lambda counts: counts.status_5xx),
    "No answer": ("purple", lambda counts: counts.timeouts + counts.connection_drops),
}


@dataclass(frozen=True)
class Series:
    label: str
    colour: str  # a custom property of the style sheet
    values: Sequence[float | None]
    guide: bool = False  # a dashed line to measure by
    flagged: Sequence[bool] = ()  # points to draw in red


@dataclass(frozen=True)
class Chart:
    title: str
    kind: Literal["line", "bar", "stack"]
    labels: Sequence[str | float]  # numbers are placed to scale
    series: list[Series]
    x: str = ""
    unit: str = ""
    note: str = ""
    choices: list[Series] = field(default_factory=list)  # the reader picks one to add

    @property
    def shows_anything(self) -> bool:
        """One point is no curve."""
        drawn = (series.values for series in self.series if not series.guide)
        return self.kind == "stack" or any(sum(it is not None for it in ys) > 1 for ys in drawn)

    def data(self) -> dict[str, Any]:
        return asdict(self)


def run_charts(run: Run, latencies: Distribution) -> list[Chart]:
    charts = [
        *(_capacity(run.capacity, run) if run.capacity and run.capacity.curve else []),
        *([_percentiles(run, latencies)] if latencies.size else []),
        *(_over_time(run) if run.series else []),
        *_statuses(run),
    ]
    return [chart for chart in charts if chart.shows_anything]


def _threshold(run: Run, points: int, values: Iterable[float | None]) -> list[Series]:
    """Left out where it is so far above the data that it would flatten them."""
    limit = run.thresholds.p95_ms
    if run.command == "fuzz" or max(filter(None, values), default=0) < limit / 3:
        return []
    return [Series("p95 threshold", "muted", [limit] * points, guide=True)]


def _percentiles(run: Run, latencies: Distribution) -> Chart:
    # A percentile past the last but one value is only the maximum again.
    shown = [p for p in _PERCENTILES if p <= 95 or latencies.size * (100 - p) >= 99.99]

    def curve(label: str, colour: str, values: Distribution) -> Series:
        return Series(label, colour, [values.quantile(p / 100) for p in (0, *shown, 100)])

    whole = curve("All endpoints", "blue", latencies)
    slowest = sorted(run.endpoints, key=lambda result: -(result.p95_ms or 0))
    decoded = [(result.endpoint, Distribution.decode(result.histogram)) for result in slowest]
    choices = [curve(plain(name), "purple", values) for name, values in decoded if values.size]
    return Chart(
        "Latency by percentile",
        "line",
        ["min", *(f"p{p}" for p in shown), "max"],
        [whole, *_threshold(run, len(whole.values), whole.values)],
        unit="ms",
        choices=choices if len(choices) > 1 else [],
    )


def _over_time(run: Run) -> list[Chart]:
    # Once sending has ended only the slow answers are left to come: their median is no spike.
    end = max(run.summary.duration_seconds - 0.5, 1)
    series = [s if s.second <= end else s.model_copy(update={"p50_ms": None}) for s in run.series]
    width = math.ceil(len(series) / _MOST_POINTS)
    spans = [series[start : start + width] for start in range(0, len(series), width)]
    times = [span[0].second for span in spans]

    def worst(name: str) -> list[float | None]:
        return [max(filter(None, (getattr(s, name) for s in span)), default=None) for span in spans]

    def rate(span: list[Second]) -> float | None:
        # The last second is a part of one: scaled up, unless it is too small a part to trust.
        parts = [min(run.summary.duration_seconds - second.second, 1) for second in span]
        usable = [
            (s, p) for s, p in zip(span, parts, strict=True) if p >= 0.5 or (p > 0 and not s.second)
        ]
        return fmean(second.requests / part for second, part in usable) if usable else None

    shades = (("p50", "blue"), ("p95", "purple"), ("p99", "amber"))
    latency = [Series(name, colour, worst(f"{name}_ms")) for name, colour in shades]
    errors = [fmean(second.errors for second in span) for span in spans]
    note = f"Each point covers {width} seconds." if width > 1 else ""
    if len(spans) < 3:
        note = "A short run: --duration gives a curve."
    latency += _threshold(run, len(times), latency[-1].values)
    requests = Series("Requests", "green", list(map(rate, spans)))
    failed = Series("Errors", "red", errors)
    errors_note = "5xx, timeouts and dropped connections." if any(errors) else "There were none."
    chart = partial(Chart, labels=times, x="Seconds", unit="a second", note=note)
    return [
        chart("Latency over time", "line", series=latency, unit="ms"),
        chart("Throughput over time", "line", series=[requests]),
        chart("Errors over time", "bar", series=[failed], note=errors_note),
    ]


def _statuses(run: Run) -> list[Chart]:
    measured = [result for result in content.worst_first(run) if result.requests]
    measured.sort(key=lambda result: (-result.error_rate_pct, -result.status_4xx / result.requests))
    tiers: dict[str, list[StatusCounts]] = {}
    for result in measured:
        for tier, counts in result.tiers.items():
            tiers.setdefault(tier, []).append(counts)
    endpoints: dict[str, list[StatusCounts]] = {e.endpoint: [e] for e in measured[:_MOST_BARS]}
    note = f"The {_MOST_BARS} of {len(measured):,} with the most errors and refusals."
    advice = "A malformed request should get a 4xx." if "malformed" in tiers else ""
    charts = [
        _stack("Statuses by endpoint", endpoints, note if len(measured) > _MOST_BARS else ""),
        _stack("Statuses by tier", tiers, advice),
    ]
    return [chart for chart in charts if chart.labels]


def _stack(title: str, rows: Mapping[str, list[StatusCounts]], note: str) -> Chart:
    series = [
        Series(label, colour, [sum(map(count, row)) for row in rows.values()])
        for label, (colour, count) in _ANSWERS.items()
    ]
    used = [one for one in series if any(one.values)]
    return Chart(title, "stack", [plain(name) for name in rows], used, unit="requests", note=note)


def _capacity(capacity: Capacity, run: Run) -> list[Chart]:
    points = sorted(capacity.curve, key=lambda point: point.rate)
    rates, missed = [p.rate for p in points], [not p.passed for p in points]
    p95 = Series("p95", "purple", [p.p95_ms for p in points], flagged=missed)
    achieved = Series("Achieved", "green", [p.achieved_rps for p in points], flagged=missed)
    threshold = _threshold(run, len(rates), p95.values)
    asked = Series("Asked for", "muted", rates, guide=True)
    x, note = (
        f"{content.rate_unit(run).capitalize()}, asked for",
        "Red points missed the thresholds.",
    )
    return [
        Chart("Capacity: latency", "line", rates, [p95, *threshold], x, "ms", note),
        Chart("Capacity: throughput", "line", rates, [achieved, asked], x, "a second", note),
    ]
