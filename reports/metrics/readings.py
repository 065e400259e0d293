"""The running totals that every exporter reads, under OpenTelemetry's names.

They are copied from the tally in the run's own thread, so that an exporter never holds it up.
"""

import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from ...core.exchange import Outcome
from ...core.histogram import Histogram
from ...core.progress import Watcher
from ...core.tally import Tally

# In seconds: those that the conventions advise for a request's duration, and three below.
BOUNDS = (
    0.0005,
    0.001,
    0.0025,
    0.005,
    0.01,
    0.025,
    0.05,
    0.075,
    0.1,
    0.25,
    0.5,
    0.75,
    1,
    2.5,
    5,
    7.5,
    10,
)
_EVERY = 0.5  # seconds


class Metric(NamedTuple):
    name: str
    unit: str
    description: str


REQUESTS = Metric("rubric.requests", "{request}", "Measured requests, by how they ended")
JOURNEYS = Metric("rubric.journeys", "{journey}", "Journeys, by how they ended")
EVENTS = Metric("rubric.stream.events", "{event}", "Events of streams")
TOKENS = Metric("rubric.output.tokens", "{token}", "Tokens of a model's answers")
DURATION = Metric("http.client.request.duration", "s", "Latency of measured requests")
FIRST_TOKEN = Metric("rubric.first_token.duration", "s", "Time to a model's first token")

Series: TypeAlias = tuple[Metric, tuple[tuple[str, str | int], ...]]  # with its attributes


@dataclass
class Reading:
    counts: Counter[Series] = field(default_factory=Counter)
    # The count in each bucket, the last of which has no bound, and the sum.
    times: dict[Series, tuple[list[int], float]] = field(default_factory=dict)

    def add_times(self, series: Series, histogram: Histogram) -> None:
        if histogram.count:
            above = [histogram.count, *(histogram.count_above(1000 * it) for it in BOUNDS), 0]
            counts, seconds = self.times.get(series, ([0] * (len(BOUNDS) + 1), 0.0))
            added = [old + a - b for old, (a, b) in zip(counts, pairwise(above), strict=True)]
            self.times[series] = added, seconds + histogram.count * (histogram.mean() or 0) / 1000


class Readings(Watcher):
    """Totals of all phases so far. `latest` is replaced, and never changed."""

    def __init__(self) -> None:
        self.latest = Reading()
        self.began = time.time_ns()
        self._earlier = Reading()  # of the phases that have ended
        self._tally: Tally | None = None
        self._due = 0.0

    def counted(self, tally: Tally) -> None:
        if tally is not self._tally:
            self.settle()
            self._earlier, self._tally = self.latest, tally
        if (now := time.monotonic()) >= self._due:
            self.settle()
            # With hundreds of endpoints a reading takes a while, and must stay a small share.
            self._due = now + max(_EVERY, 50 * (time.monotonic() - now))

    def settle(self) -> None:
        if self._tally is not None:
            self.latest = _added(self._earlier, self._tally)


def _added(earlier: Reading, tally: Tally) -> Reading:
    reading = Reading(Counter(earlier.counts), dict(earlier.times))
    for endpoint, counts in tally.endpoints.items():
        method, _, path = endpoint.partition(" ")
        where = ("http.request.method", method), ("url.template", path)
        for (_, outcome), count in counts.outcomes.items():
            reading.counts[REQUESTS, (*where, *_ending(outcome))] += count
        for histogram in (counts.served, counts.turned_away):
            reading.add_times((DURATION, where), histogram)
        if stream := counts.stream:
            reading.counts += Counter(
                {(EVENTS, where): stream.events, (TOKENS, where): stream.output_tokens}
            )
            reading.add_times((FIRST_TOKEN, where), stream.ttft)
    for name, journey in tally.journeys.items():
        ends = {"completed": journey.durations.count, "broke_off": journey.broke_off.total()}
        for end, count in ends.items():
            reading.counts[JOURNEYS, (("rubric.journey", name), ("rubric.outcome", end))] += count
    return reading


def _ending(outcome: Outcome) -> list[tuple[str, str | int]]:
    if not isinstance(outcome, int):
        return [("error.type", outcome.value)]
    status: list[tuple[str, str | int]] = [("http.response.status_code", outcome)]
    return [*status, ("error.type", str(outcome))] if outcome >= 400 else status
