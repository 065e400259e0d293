"""The figures of streams and of a model's answers, and the traces to follow, in any format."""

from collections.abc import Iterator

from ..core.run import EndpointResult, Run, StreamResult
from ..core.text import NOTHING, counted, millis, number, percent

HEADER = ("Stream", "Measure", "p50 ms", "p95 ms", "p99 ms")
_MEASURES = {
    "first_event": "First event",
    "gap": "Gap between events",
    "duration": "Whole stream",
    "ttft": "First token",
    "tpot": "Each further token",
}


def of(run: Run) -> list[tuple[str, StreamResult]]:
    return [(result.endpoint, result.stream) for result in run.endpoints if result.stream]


def rows(stream: StreamResult) -> Iterator[list[str]]:
    """A measure, and its percentiles."""
    for measure, label in _MEASURES.items():
        cells = [number(getattr(stream, f"{measure}_p{it}_ms")) for it in (50, 95, 99)]
        if cells[0] != NOTHING:
            yield [label, *cells]


def summary(stream: StreamResult) -> str:
    parts = []
    if stream.streams:
        each = f", {number(stream.events_per_s)} a second in each" if stream.events_per_s else ""
        parts.append(
            f"{counted(stream.events, 'event')} in {counted(stream.streams, 'stream')}{each}"
        )
    if stream.cut:
        parts.append(f"Rubric ended {stream.cut:,} when their time was up")
    if stream.tokens_per_s is not None:
        how = ", counting events for want of usage figures" if stream.tokens_estimated else ""
        parts.append(f"{number(stream.tokens_per_s)} output tokens a second in all{how}")
    if stream.goodput_pct is not None:
        parts.append(f"goodput {percent(stream.goodput_pct)}")
    return "; ".join(parts)


def traces(result: EndpointResult) -> list[str]:
    """The failed ones first."""
    failed = [f"{it.trace_id} ({it.outcome})" for it in result.failed_traces]
    return failed + [f"{it.trace_id} ({millis(it.latency_ms)})" for it in result.slowest_traces]
