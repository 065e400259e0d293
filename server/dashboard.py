"""The dashboard's pages. All of them only read, and their templates extend `dashboard.html`."""

import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import HTMLResponse, Response

from ..core.errors import UsageError
from ..core.text import plain
from ..reports.compare import DEFAULT_TOLERANCE, compare
from ..reports.evals import words
from ..reports.evals.compare import compare_evals
from ..reports.evals.html import bars
from ..reports.evals.store import EvalHistory, render_eval
from ..reports.history import History, TrendPoint
from ..reports.html.charts import Chart, Series
from ..reports.html.pages import environment, run_context
from ..reports.json_report import render_json
from ..reports.running import Running, running_in
from ..storage.files import STATE_FOLDER
from .changes import changes_in
from .service import Served, Service
from .verify.calls import RECENT_CALLS

_TEMPLATES = Path(__file__).parent / "templates"
_PAGE_SIZE = 50
_TREND_RUNS = 100

router = APIRouter()
_AUDIT_PAGE_SIZE = 100

verify_router = APIRouter()  # only where the verify API is served


def page(request: Request, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    html = environment(_TEMPLATES).get_template(template).render(context, nav=request.app.state.nav)
    return HTMLResponse(html, status)


def _history(request: Request) -> History:
    history: History = request.app.state.history
    return history


Stored = Annotated[History, Depends(_history)]
Before = Annotated[int | None, Query(ge=0, lt=2**63 - 1)]  # an id that SQLite can hold
Tolerance = Annotated[float, Query(ge=0, le=1)]


@router.get("/")
def runs(
    request: Request, history: Stored, before: Before = None, a: Before = None, b: Before = None
) -> Response:
    """`a` and `b` are the runs that were picked on another page."""
    entries = history.entries(_PAGE_SIZE + 1, before=before)
    older = entries[_PAGE_SIZE - 1].id if len(entries) > _PAGE_SIZE else None
    shown = entries[:_PAGE_SIZE]
    # Offered for comparison: the newest run, and the one before it of the same kind and target.
    alike = [e for e in shown[1:] if (e.command, e.url) == (shown[0].command, shown[0].url)]
    a = a or next((entry.id for entry in alike + shown[1:]), None)
    b = b or next((entry.id for entry in shown), None)
    picked = [it for id in {a, b} if id for it in history.entries(1, before=id + 1) if it.id == id]
    listed = sorted({*shown, *picked}, key=lambda entry: -entry.id)
    context = {"entries": listed, "older": older, "is_first": before is None, "a": a, "b": b}
    return page(request, "runs.html", **context, running=_running())


def _running() -> list[Running]:
    return running_in(Path(STATE_FOLDER))


@router.get("/running")
def running(request: Request) -> Response:
    return page(request, "running.html", running=_running())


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
    request: Request, history: Stored, a: int, b: int, tolerance: Tolerance = DEFAULT_TOLERANCE
) -> Response:
    is_swapped, (a, b) = a > b, sorted((a, b))
    comparison = compare(history.get(a), history.get(b), tolerance)
    return page(request, "compare.html", a=a, b=b, comparison=comparison, is_swapped=is_swapped)


def _trend_charts(points: list[TrendPoint]) -> list[Chart]:
    labels = [f"#{point.run.id}" for point in points]
    latency = [
        Series("p50", "blue", [point.p50_ms for point in points]),
        Series("p95", "purple", [point.p95_ms for point in points]),
        Series("p99", "amber", [point.p99_ms for point in points]),
    ]
    errors = [Series("Errors", "red", [point.error_rate_pct for point in points])]
    charts = (
        Chart("Latency", "line", labels, latency, "Run", "ms"),
        Chart("Errors", "bar", labels, errors, "Run", "%"),
    )
    return [chart for chart in charts if chart.shows_anything]


@router.get("/evals")
def evals(
    request: Request, history: Stored, before: str = "", a: str = "", b: str = ""
) -> Response:
    runs = EvalHistory(history)
    entries = runs.entries(_PAGE_SIZE + 1, before=before)
    older, shown = (
        entries[_PAGE_SIZE - 1].id if len(entries) > _PAGE_SIZE else None,
        entries[:_PAGE_SIZE],
    )
    a, b = a or "".join(it.id for it in shown[1:2]), b or "".join(it.id for it in shown[:1])
    near = (it for id in (a, b) for it in runs.entries(1, before=f"e{_eval_number(id) + 1}"))
    by_id = {it.id: it for it in (*shown, *(it for it in near if it.id in (a, b)))}
    listed = [by_id[id] for id in sorted(by_id, key=_eval_number, reverse=True)]
    context = {"entries": listed, "older": older, "is_first": not before, "a": a, "b": b}
    return page(request, "evals.html", **context, words=words)


def _eval_number(run_id: str) -> int:
    return int(run_id[1:]) if re.fullmatch(r"e[0-9]{1,17}", run_id) else 0


@router.get("/evals/compare")
def evals_side_by_side(
    request: Request, history: Stored, a: str, b: str, tolerance: Tolerance = DEFAULT_TOLERANCE
) -> Response:
    runs = EvalHistory(history)
    older, newer = sorted((a, b), key=_eval_number)
    comparison = compare_evals(runs.get(older), runs.get(newer), tolerance)
    context = {"comparison": comparison, "is_swapped": older != a}
    return page(request, "eval_compare.html", **context, words=words)


@router.get("/evals/{run_id}")
def one_eval(request: Request, history: Stored, run_id: str) -> Response:
    runs = EvalHistory(history)
    run = runs.get(run_id)
    earlier = runs.entries(1, before=run_id, suite=run.suite)
    return page(request, "eval.html", run=run, earlier=earlier, words=words)


@router.get("/evals/{run_id}/report.json")
def eval_report(history: Stored, run_id: str) -> Response:
    return Response(render_eval(EvalHistory(history).get(run_id)), media_type="application/json")


@router.get("/evals/{run_id}/scenario")
def scenario(request: Request, history: Stored, run_id: str, id: str) -> Response:
    run = EvalHistory(history).get(run_id)
    found = next((it for it in run.scenarios if it.id == id), None)
    if found is None:
        raise UsageError(f"Run {run_id} has no scenario {id}.")
    return page(request, "eval_scenario.html", run=run, scenario=found, bars=bars, words=words)


@verify_router.get("/packs")
def packs(request: Request, service: Served) -> Response:
    names = sorted({*service.gates, *service.audit.decided_packs(None)})
    figures = {name: service.audit.figures(None, name) for name in names}
    served = {*service.gates, *(it.name for it in service.packs.catalogue())}
    return page(request, "packs.html", figures=figures, served=served, recent=RECENT_CALLS)


@verify_router.get("/audit")
def audit(
    request: Request,
    service: Served,
    pack: str = "",
    before: Before = None,
    changes_before: Before = None,
) -> Response:
    context = audit_context(service, None, pack, before, changes_before)
    return page(request, "audit.html", **context, address="/audit")


def audit_context(
    service: Service, org: str | None, pack: str, before: int | None, changes_before: int | None
) -> dict[str, Any]:
    """For `audit_log.html`. With no `org`, it is of the server's own keys."""
    size = _AUDIT_PAGE_SIZE
    calls = service.audit.calls(org, size + 1, pack_id=pack or None, before=before)
    # Calls and changes are paged apart, and a page of older ones has only that kind.
    changes = [] if pack or before else changes_in(service.store, org, size + 1, changes_before)
    return {
        "calls": None if changes_before else calls[:size],
        "older": calls[size - 1].id if len(calls) > size else None,
        "changes": changes[:size],
        "older_changes": changes[size - 1].id if len(changes) > size else None,
        "pack": pack,
        "key_names": {key.id: key.name for key in service.keys.of(org)},
    }
