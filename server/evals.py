"""The dashboard's pages for scenario suites. All of them only read."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response

from ..core.errors import UsageError
from ..core.evals import TrajectorySpan
from ..reports.compare import DEFAULT_TOLERANCE
from ..reports.evals import words
from ..reports.evals.compare import compare_evals
from ..reports.evals.store import EvalHistory, render_eval
from .pages import Stored, page

_PAGE_SIZE = 50

router = APIRouter(prefix="/evals")


@dataclass(frozen=True)
class _Bar:
    """A span's place on the timeline, in percent. Spans are drawn one after the other."""

    start: float
    width: float


@router.get("")
def evals(request: Request, history: Stored, before: str = "") -> Response:
    entries = EvalHistory(history).entries(_PAGE_SIZE + 1, before=before)
    older = entries[_PAGE_SIZE - 1].id if len(entries) > _PAGE_SIZE else None
    return page(request, "evals.html", entries=entries[:_PAGE_SIZE], older=older, words=words)


@router.get("/compare")
def side_by_side(
    request: Request,
    history: Stored,
    a: str,
    b: str,
    tolerance: Annotated[float, Query(ge=0, le=1)] = DEFAULT_TOLERANCE,
) -> Response:
    runs = EvalHistory(history)
    comparison = compare_evals(runs.get(a), runs.get(b), tolerance)
    return page(request, "eval_compare.html", comparison=comparison, words=words)


@router.get("/{run_id}")
def one_eval(request: Request, history: Stored, run_id: str) -> Response:
    runs = EvalHistory(history)
    run = runs.get(run_id)
    earlier = runs.entries(1, before=run_id, suite=run.suite)
    return page(request, "eval.html", run=run, earlier=earlier, words=words)


@router.get("/{run_id}/report.json")
def report(history: Stored, run_id: str) -> Response:
    return Response(render_eval(EvalHistory(history).get(run_id)), media_type="application/json")


@router.get("/{run_id}/scenario")
def scenario(request: Request, history: Stored, run_id: str, id: str) -> Response:
    run = EvalHistory(history).get(run_id)
    found = next((it for it in run.scenarios if it.id == id), None)
    if found is None:
        raise UsageError(f"Run {run_id} has no scenario {id}.")
    context = {"run": run, "scenario": found, "bars": _bars(found.spans), "words": words}
    places = {span.id: place for place, span in enumerate(found.spans, 1)}
    return page(request, "eval_scenario.html", **context, places=places)


def _bars(spans: Sequence[TrajectorySpan]) -> list[_Bar]:
    """Empty when the agent timed none of its spans."""
    times = [span.duration_ms or 0.0 for span in spans]
    if not (total := sum(times)):
        return []
    starts = accumulate(times, initial=0.0)
    return [
        _Bar(round(min(100 * start / total, 99), 2), round(max(100 * time / total, 1), 2))
        for start, time in zip(starts, times, strict=False)
    ]
