"""The figures of a report, read from a tally."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from .case import Tier
from .exchange import Failure, Outcome
from .histogram import Histogram
from .progress import ProgressRow
from .run import ClientHealth, Second, StatusCounts, StreamResult, Trace
from .stream import StreamTally
from .success import failure_name
from .tally import MOST_KEYS, EndpointTally, Tally, Traces
from .thresholds import MEASURES

# The slowest of n answers lies above the true p95 with 95% confidence only from n = 59.
ENOUGH_FOR_P95 = 59

_BUSY_SHARE = 0.9
_LONG_ENOUGH_TO_JUDGE = 0.5  # seconds
_NOTABLE_DELAY_MS = 10.0
_COLUMNS = tuple(StatusCounts.model_fields)


def endpoint_figures(tally: Tally, endpoint: str) -> dict[str, Any]:
    """The measured fields of an EndpointResult."""
    counts = tally.endpoints.get(endpoint) or EndpointTally()
    latency, requests = counts.latency, counts.requests
    keys, traces = tally.keys.get(endpoint), tally.traces.get(endpoint, Traces())
    with_schema = counts.checked + counts.unchecked
    tiers = [tier for tier in Tier if any(seen == tier for seen, _ in counts.outcomes)]
    return {
        **_status_counts([counts]),
        "requests": requests,
        "rps": _per_second(requests, tally),
        "p50_ms": latency.percentile(50),
        "p95_ms": latency.percentile(95),
        "p99_ms": latency.percentile(99),
        "max_ms": latency.percentile(100),
        "error_rate_pct": percent(counts.errors, requests),
        "histogram": latency.encode() if latency.count else "",
        "sample_size": latency.count,
        "low_sample": 0 < latency.count < ENOUGH_FOR_P95,
        "service_p95_ms": counts.service.percentile(95),
        "first_byte_p95_ms": counts.first_byte.percentile(95),
        "checked_pct": percent(counts.checked, with_schema) if with_schema else None,
        "distinct_keys": min(len(keys), MOST_KEYS) if keys else None,
        "stream": _stream_result(counts, counts.stream) if counts.stream else None,
        "slowest_traces": [
            Trace(trace_id=it, latency_ms=round(1000 * max(s, 0), 3)) for s, it in traces.slowest
        ],
        "failed_traces": [
            Trace(trace_id=it, outcome=failure_name(how)) for how, it in traces.failed
        ],
        "tiers": {tier.value: StatusCounts(**_status_counts([counts], tier)) for tier in tiers},
    }


def _stream_result(counts: EndpointTally, stream: StreamTally) -> StreamResult:
    happy, rates = counts.happy_requests, (stream.events_per_s, stream.tokens_per_s)
    events_per_s, tokens_per_s = (None if it is None else round(it, 1) for it in rates)
    times: dict[str, Any] = {
        f"{it}_p{n}_ms": stream.times(it).percentile(n) for it in MEASURES for n in (50, 95, 99)
    }
    return StreamResult(
        streams=stream.streams,
        cut=stream.cut.count,
        events=stream.events,
        events_per_s=events_per_s,
        input_tokens=stream.input_tokens,
        output_tokens=stream.output_tokens,
        tokens_per_s=tokens_per_s,
        tokens_estimated=bool(stream.uncounted),
        goodput_pct=percent(stream.good, happy) if happy else None,
        **times,
    )


def success_pct(endpoints: Collection[EndpointTally]) -> float | None:
    happy = sum(counts.happy_requests for counts in endpoints)
    failed = sum(sum(counts.unsuccessful.values()) for counts in endpoints)
    return percent(happy - failed, happy) if happy else None


def summary_figures(tally: Tally) -> dict[str, Any]:
    """The measured fields of a Summary."""
    counts = _status_counts(tally.endpoints.values())
    return {
        "total_requests": tally.requests,
        "setup_requests": tally.setup_requests,
        "cleanup_requests": tally.cleanup_requests,
        "unsent_requests": tally.unsent_requests,
        "duration_seconds": round(tally.seconds, 3),
        "overall_rps": _per_second(tally.requests, tally),
        "connection_drops": counts["connection_drops"],
        "timeouts": counts["timeouts"],
    }


def series(tally: Tally) -> list[Second]:
    """Every second from the first to the last, also those in which nothing was answered."""
    seconds = []
    for second in range(max(tally.by_second, default=-1) + 1):
        moment = tally.by_second.get(second)
        p50, p95, p99 = moment.percentiles if moment else (None, None, None)
        requests, errors = (moment.requests, moment.errors) if moment else (0, 0)
        seconds.append(
            Second(
                second=second, requests=requests, errors=errors, p50_ms=p50, p95_ms=p95, p99_ms=p99
            )
        )
    return seconds


def progress_rows(tally: Tally) -> tuple[ProgressRow, ...]:
    rows = []
    for name, endpoint in tally.endpoints.items():
        counts, total = _status_counts([endpoint]), endpoint.requests
        rps, p95 = _per_second(total, tally), endpoint.latency.percentile(95)
        classes = counts["status_2xx"], counts["status_4xx"], counts["status_5xx"]
        rows.append(ProgressRow(name, rps, p95, *classes, total))
    return tuple(rows)


def client_health(tally: Tally) -> ClientHealth:
    client = tally.client
    return ClientHealth(
        workers=max(1, client.workers),
        lost_workers=client.lost_workers,
        cpu_pct=round(client.cpu_share * 100, 1),
        loop_lag_p99_ms=client.loop_lag.percentile(99) or 0.0,
        lateness_p99_ms=client.lateness.percentile(99),
        bottleneck=bottleneck(tally),
    )


def bottleneck(tally: Tally) -> str:
    """How Rubric itself limited the result, if it did."""
    client = tally.client
    if client.shortage:
        return f"Rubric was the bottleneck: this machine ran out of {client.shortage}."
    if tally.seconds < _LONG_ENOUGH_TO_JUDGE:
        return ""
    if client.cpu_share >= _BUSY_SHARE:
        cause = f"a worker used {client.cpu_share:.0%} of a core"
    elif late := _notable(client.lateness, tally):
        cause = f"one request in 20 left {late:.0f} ms late or more, with a connection free"
    elif lag := _notable(client.loop_lag, tally):
        cause = f"its event loop ran {lag:.0f} ms late or more, one time in 20"
    else:
        return ""
    return (
        f"Rubric was the bottleneck: {cause}. The server may be faster than these figures say."
        " Add --workers on idle cores, or lower the load."
    )


def load_warnings(tally: Tally) -> list[str]:
    """What a reader must know to trust the figures, beyond the summary and `client_health`."""
    client, warnings = tally.client, []
    if client.held_back > 0.05 * (tally.requests + tally.unsent_requests):
        warnings.append(
            f"{client.held_back:,} requests were due while the connections were busy, and their"
            " wait counts as latency. If the server can take more at once, raise --concurrency."
        )
    if client.slow_connects:
        warnings.append(
            f"{client.slow_connects:,} connections took a second or more to open. The server's"
            " listen queue may be too short."
        )
    return warnings


def percent(part: int, whole: int) -> float:
    """Rounded, but never to 0 or 100 unless it is exactly that."""
    if part in (0, whole):
        return 100.0 if part else 0.0
    return min(99.99, max(0.01, round(100 * part / whole, 2)))


def _notable(delays: Histogram, tally: Tally) -> float | None:
    """A p95 of Rubric's own delays that is large, also beside the latency that it measured."""
    delay = delays.percentile(95) or 0.0
    if delay < _NOTABLE_DELAY_MS:
        return None
    fastest = min((e.latency.percentile(95) or 0.0 for e in tally.endpoints.values()), default=0.0)
    return delay if delay > fastest / 4 else None


def _per_second(count: int, tally: Tally) -> float:
    return round(count / tally.seconds, 1) if tally.seconds else 0.0


def _status_counts(endpoints: Iterable[EndpointTally], only: Tier | None = None) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for endpoint in endpoints:
        for (tier, outcome), count in endpoint.outcomes.items():
            if only in (None, tier):
                counts[_column(outcome)] += count
    return {column: counts[column] for column in _COLUMNS}


def _column(outcome: Outcome) -> str:
    if isinstance(outcome, int):
        return f"status_{min(outcome // 100, 5)}xx"
    return "timeouts" if outcome is Failure.TIMEOUT else "connection_drops"
