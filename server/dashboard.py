"""The dashboard's pages. All of them only read."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response

from ..core.errors import UsageError
from ..core.text import plain
from ..reports.compare import DEFAULT_TOLERANCE, compare
from ..reports.history import TrendPoint
from ..reports.html.charts import Chart, Series
from ..reports.html.report import run_context
from ..reports.json_report import render_json
from .pages import Stored, page

_PAGE_SIZE = 50
_TREND_RUNS = 100

router = APIRouter()


@router.get("/")
def runs(
    request: Request, history: Stored, before: Annotated[int | None, Query(ge=0, lt=2**63)] = None
) -> Response:
    entries = history.entries(_PAGE_SIZE + 1, before=before)
    older = entries[_PAGE_SIZE - 1].id if len(entries) > _PAGE_SIZE else None
    shown = entries[:_PAGE_SIZE]
    # Offered for comparison: the newest run, and the one before it of the same kind and target.
    alike = [e for e in shown[1:] if (e.command, e.url) == (shown[0].command, shown[0].url)]
    earlier = next(iter(alike + shown[1:]), None)
    return page(request, "runs.html", entries=shown, older=older, earlier=earlier)


@router.get("/runs/{run_id}")
def one_run(request: Request, history: Stored, run_id: int) -> Response:
    run = history.get(run_id)
    return page(
        request,
        "one_run.html",
        **run_context(run),
        run_id=run_id,
        earlier=history.earlier(run_id),
        trend_url=lambda name: (
            "/trend?" + urlencode({"endpoint": plain(name), "url": plain(run.url)})
        ),
    )


@router.get("/runs/{run_id}/report.json")
def report(history: Stored, run_id: int) -> Response:
    return Response(render_json(history.get(run_id)), media_type="application/json")


@router.get("/trend")
def trend(request: Request, history: Stored, endpoint: str, url: str | None = None) -> Response:
    points = history.trend(endpoint, _TREND_RUNS, url=url)
    if not points:
        raise UsageError(f"No load test in the history has {endpoint}.")
    context = {"endpoint": endpoint, "url": url, "points": points, "charts": _trend_charts(points)}
    return page(request, "trend.html", **context)


@router.get("/compare")
def side_by_side(
    request: Request,
    history: Stored,
    a: int,
    b: int,
    tolerance: Annotated[float, Query(ge=0, le=1)] = DEFAULT_TOLERANCE,
) -> Response:
    comparison = compare(history.get(a), history.get(b), tolerance)
    return page(request, "compare.html", a=a, b=b, comparison=comparison)


def _trend_charts(points: list[TrendPoint]) -> list[Chart]:
    labels = [f"#{point.run.id}" for point in points]
    latency = [
        Series("p50", "blue", [point.p50_ms for point in points]),
        Series("p95", "purple", [point.p95_ms for point in points]),
        Series("p99", "amber", [point.p99_ms for point in points]),
    ]
    errors = [Series("Errors", "red", [point.error_rate_pct for point in points])]
    return [
        Chart("Latency", "line", labels, latency, "Run", "ms"),
        Chart("Errors", "bar", labels, errors, "Run", "%"),
    ]
