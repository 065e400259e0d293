"""A run as a page."""

from pathlib import Path
from typing import Any

from ...core.run import Run
from ...storage.files import write_atomic
from ..distribution import Distribution
from .charts import run_charts
from .pages import environment


def write_html(run: Run, path: str | Path) -> None:
    write_atomic(path, render_html(run))


def render_html(run: Run) -> str:
    return environment().get_template("report.html").render(run_context(run))


def run_context(run: Run) -> dict[str, Any]:
    """What `run.html` needs."""
    latencies = Distribution.merge(Distribution.decode(e.histogram) for e in run.endpoints)
    errors = sum(result.errors for result in run.endpoints)
    requests = sum(result.requests for result in run.endpoints)
    return {
        "run": run,
        "charts": run_charts(run, latencies),
        "p50": latencies.quantile(0.5) if latencies.size else None,
        "p95": latencies.quantile(0.95) if latencies.size else None,
        "errors": errors,
        "error_pct": 100 * errors / requests if requests else None,
    }
