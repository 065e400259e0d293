"""Latency that keeps climbing under steady load, while the answers stay the same size."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from ...core.tally import Course, Tally
from ...core.text import duration, millis
from ..context import RunContext
from ..findings.collector import Candidate
from ..findings.kinds import FindingKind
from ..findings.symptoms import Symptom
from .check import Check

KIND = FindingKind(
    "slows_over_time",
    "warning",
    "Look for something that grows with each request and that each request goes through: a list, "
    "a cache or a table with no index, listeners that are never removed, or a queue that fills. "
    "A longer run shows whether it levels off.",
    needs_load=True,
)
CHECK = Check(KIND)

_SLICES = 6  # chance puts so many in rising order once in 720 times
_FEWEST_POINTS = 3  # in each
_LEAST_STEP, _LEAST_GROWTH, _LEAST_RISE = 1.03, 1.5, 0.001
_SAME_SIZE = 1.2


@dataclass(frozen=True)
class _Climb:
    first: float  # seconds
    last: float
    seconds: float  # that it took
    answers_grew: bool

    @property
    def rise(self) -> float:
        return self.last - self.first


def look_for_slowing(context: RunContext, tally: Tally) -> None:
    """Endpoints that only wait behind a slowing one climb too, but by less."""
    if context.options.load.stages:
        return
    climbs = {name: it for name, counts in tally.endpoints.items() if (it := _climb(counts.course))}
    steepest = max((climb.rise for climb in climbs.values()), default=0.0)
    explained = max((it.rise for it in climbs.values() if it.answers_grew), default=0.0)
    for endpoint, climb in climbs.items():
        attempt = context.known.reached.get(endpoint)
        if attempt and 2 * climb.rise >= steepest and climb.rise > 2 * explained:
            cause = (
                f"its median rose from {millis(1000 * climb.first)} to {millis(1000 * climb.last)}"
                f" in {duration(climb.seconds)} of steady load, and its answers did not grow"
            )
            symptom = Symptom(KIND.name, "Slows down over time", cause=cause)
            context.collector.add(Candidate(symptom, attempt))


def _climb(course: Course) -> _Climb | None:
    points = course.points
    if len(points) < _SLICES * _FEWEST_POINTS:
        return None
    began, seconds = points[0][0], points[-1][0] - points[0][0]
    slices: list[list[tuple[float, float, float]]] = [[] for _ in range(_SLICES)]
    for point in points:
        slices[min(int(_SLICES * (point[0] - began) / (seconds or 1)), _SLICES - 1)].append(point)
    if not all(slices):
        return None
    times = [median(point[1] for point in it) for it in slices]
    if any(later < _LEAST_STEP * earlier for earlier, later in pairwise(times)):
        return None
    if times[-1] < max(_LEAST_GROWTH * times[0], times[0] + _LEAST_RISE):
        return None
    small, large = (median(point[2] for point in it) for it in (slices[0], slices[-1]))
    # An ID that gains a digit makes a tiny answer no larger to speak of.
    return _Climb(times[0], times[-1], seconds, large > _SAME_SIZE * small + 16)
