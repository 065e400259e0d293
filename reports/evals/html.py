"""A suite's run as one page. The dashboard shows the same parts, a scenario to a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from ...core.evals import EvalRun, TrajectorySpan
from ..html.pages import environment
from . import words


@dataclass(frozen=True)
class Bar:
    """A span's place on the timeline, in percent. Spans are drawn one after the other."""

    start: float
    width: float


def render_eval_html(run: EvalRun) -> str:
    return environment().get_template("eval_report.html").render(run=run, words=words, bars=bars)


def bars(spans: Sequence[TrajectorySpan]) -> list[Bar]:
    """Empty when the agent timed none of its spans."""
    times = [span.duration_ms or 0.0 for span in spans]
    if not (total := sum(times)):
        return []
    starts = accumulate(times, initial=0.0)
    return [
        Bar(round(min(100 * start / total, 99), 2), round(max(100 * time / total, 1), 2))
        for start, time in zip(starts, times, strict=False)
    ]
