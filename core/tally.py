"""Counters and histograms of what was sent and what came back, with an associative merge."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from .case import Tier
from .exchange import Exchange, Failure, Outcome, is_error
from .histogram import Histogram
from .rule_tally import RuleTally
from .samples import Sample, SampleSet
from .stream import StreamTally
from .success import failure_name, redirect_target

MOST_KEYS = 20_000  # that are counted for one endpoint
_MOST_TRACES = 3  # of the slowest, and of each way to fail
_FEWEST_POINTS, _MOST_POINTS = 4, 400
_STEADY = 0.7  # the share of the variance that a straight line must explain

_OPEN_SECONDS = 20  # longer than any shard's news can be late


@dataclass(slots=True)
class Trend:
    """Whether latency rose steadily through a phase, which is how a growing queue shows.

    It holds the sums of a least-squares line through (time, latency), both in seconds.
    """

    points: int = 0
    x: float = 0.0
    y: float = 0.0
    xx: float = 0.0
    xy: float = 0.0
    yy: float = 0.0

    def add(self, x: float, y: float) -> None:
        self.merge(Trend(1, x, y, x * x, x * y, y * y))

    def merge(self, other: "Trend") -> None:
        self.points += other.points
        self.x += other.x
        self.y += other.y
        self.xx += other.xx
        self.xy += other.xy
        self.yy += other.yy

    @property
    def growth(self) -> float:
        """Seconds of latency gained in each second, or 0 unless the rise was steady."""
        xx = self.points * self.xx - self.x * self.x
        xy = self.points * self.xy - self.x * self.y
        yy = self.points * self.yy - self.y * self.y
        rose = self.points >= _FEWEST_POINTS and xx > 0 and xy > 0
        return xy / xx if rose and xy * xy >= _STEADY * xx * yy else 0.0


@dataclass(slots=True)
class Course:
    """How an endpoint's successes went over time: for each batch its end, its median service time
    and its mean size. A long run keeps every second one, then every fourth, and so on."""

    points: list[tuple[float, float, float]] = field(default_factory=list)
    gap: float = 0.0  # the least time between two

    def add(self, elapsed: float, seconds: float, size: float) -> None:
        if not self.points or elapsed >= self.points[-1][0] + self.gap:
            self.points.append((elapsed, seconds, size))
        if len(self.points) > _MOST_POINTS:
            self.points = self.points[::2]
            self.gap = self.points[-1][0] / len(self.points)


@dataclass(slots=True)
class Traces:
    """A few trace IDs of one endpoint."""

    slowest: list[tuple[float, str]] = field(default_factory=list)  # successes, with their seconds
    failed: list[tuple[Outcome, str]] = field(default_factory=list)

    @property
    def to_beat(self) -> float:
        return self.slowest[-1][0] if len(self.slowest) == _MOST_TRACES else 0.0

    def add(self, trace: str, seconds: float, failure: Outcome | None) -> None:
        self.merge(
            Traces([(seconds, trace)]) if failure is None else Traces([], [(failure, trace)])
        )

    def merge(self, other: "Traces") -> None:
        self.slowest = sorted({*self.slowest, *other.slowest}, reverse=True)[:_MOST_TRACES]
        for outcome, trace in other.failed:
            if sum(outcome == known for known, _ in self.failed) < _MOST_TRACES:
                self.failed.append((outcome, trace))


@dataclass(slots=True)
class JourneyTally:
    started: int = 0
    broke_off: Counter[str] = field(default_factory=Counter)  # by step
    durations: Histogram = field(default_factory=Histogram)  # of those that were completed

    @property
    def ended(self) -> int:
        return self.durations.count + self.broke_off.total()

    def merge(self, other: "JourneyTally") -> None:
        self.started += other.started
        self.broke_off.update(other.broke_off)
        self.durations.merge(other.durations)


@dataclass(slots=True)
class EndpointTally:
    outcomes: Counter[tuple[Tier, Outcome]] = field(default_factory=Counter)
    successes: Counter[tuple[Tier, Outcome]] = field(default_factory=Counter)  # of `outcomes`
    redirects: dict[Outcome, str] = field(default_factory=dict)  # where the first of each led
    served: Histogram = field(default_factory=Histogram)  # successes
    turned_away: Histogram = field(default_factory=Histogram)  # all else, which is often fast
    service: Histogram = field(default_factory=Histogram)  # as `served`, from sending; rate only
    first_byte: Histogram = field(default_factory=Histogram)  # answers with no declared length
    trend: Trend = field(default_factory=Trend)  # of `served`, by due time; rate only
    course: Course = field(default_factory=Course)  # of its first phase alone
    stream: StreamTally | None = None
    checked: int = 0  # of the answers that have a schema
    unchecked: int = 0

    @property
    def requests(self) -> int:
        return self.outcomes.total()

    @property
    def errors(self) -> int:
        return sum(count for (_, outcome), count in self.outcomes.items() if is_error(outcome))

    @property
    def statuses(self) -> Counter[int]:
        statuses: Counter[int] = Counter()
        for (_, outcome), count in self.outcomes.items():
            if isinstance(outcome, int):
                statuses[outcome] += count
        return statuses

    @property
    def valid_ok(self) -> int:
        """Successes of requests that the document allows."""
        return sum(count for (tier, _), count in self.successes.items() if tier != Tier.MALFORMED)

    @property
    def happy_requests(self) -> int:
        return sum(count for (tier, _), count in self.outcomes.items() if tier == Tier.HAPPY)

    @property
    def unsuccessful(self) -> dict[str, int]:
        """The happy requests that did not succeed, by what they got."""
        return {
            failure_name(outcome, self.redirects.get(outcome, "")): count
            for (tier, outcome), count in (self.outcomes - self.successes).items()
            if tier == Tier.HAPPY
        }

    @property
    def latency(self) -> Histogram:
        """The histogram behind the endpoint's percentiles.

        Refusals stand in only where no request was meant to succeed, as under `--tier malformed`.
        """
        return self.served if self.served.count or self.happy_requests else self.turned_away

    def note_redirect(self, exchange: Exchange) -> None:
        if target := redirect_target(exchange):
            self.redirects.setdefault(exchange.status, target)

    def merge(self, other: "EndpointTally") -> None:
        self.outcomes.update(other.outcomes)
        self.successes.update(other.successes)
        self.redirects = other.redirects | self.redirects
        self.served.merge(other.served)
        self.turned_away.merge(other.turned_away)
        self.service.merge(other.service)
        self.first_byte.merge(other.first_byte)
        self.trend.merge(other.trend)
        if other.stream:
            self.stream = self.stream or StreamTally()
            self.stream.merge(other.stream)
        self.checked += other.checked
        self.unchecked += other.unchecked


@dataclass(slots=True)
class SecondTally:
    """An old second keeps only its percentiles, so that a soak test's memory stays small."""

    requests: int = 0
    errors: int = 0
    latency: Histogram | None = field(default_factory=Histogram)
    settled: tuple[float | None, ...] = ()

    @property
    def percentiles(self) -> tuple[float | None, ...]:
        """p50, p95 and p99."""
        return tuple(map(self.latency.percentile, (50, 95, 99))) if self.latency else self.settled

    def settle(self) -> None:
        self.settled, self.latency = self.percentiles, None

    def merge(self, other: "SecondTally") -> None:
        self.requests += other.requests
        self.errors += other.errors
        if self.latency and other.latency:
            self.latency.merge(other.latency)
        else:  # percentiles do not add up, so take the worse
            pairs = zip(self.percentiles, other.percentiles, strict=True)
            self.settled = tuple(max(filter(None, pair), default=None) for pair in pairs)
            self.latency = None


@dataclass(slots=True)
class ClientTally:
    """What the sending processes measured of themselves."""

    workers: int = 0
    lost_workers: int = 0
    cpu_share: float = 0.0  # of one core, in the busiest worker
    loop_lag: Histogram = field(default_factory=Histogram)
    lateness: Histogram = field(default_factory=Histogram)  # of requests that had a free connection
    held_back: int = 0  # requests that were due while every allowed connection was busy
    slow_connects: int = 0
    shortage: str = ""  # what this machine ran out of

    def merge(self, other: "ClientTally") -> None:
        self.workers += other.workers
        self.lost_workers += other.lost_workers
        self.cpu_share = max(self.cpu_share, other.cpu_share)
        self.loop_lag.merge(other.loop_lag)
        self.lateness.merge(other.lateness)
        self.held_back += other.held_back
        self.slow_connects += other.slow_connects
        self.shortage = self.shortage or other.shortage


@dataclass
class Tally:
    endpoints: dict[str, EndpointTally] = field(default_factory=dict)  # those that got a request
    journeys: dict[str, JourneyTally] = field(default_factory=dict)
    keys: dict[str, set[object]] = field(default_factory=dict)  # that each endpoint was sent
    drawn: Counter[str] = field(default_factory=Counter)  # how far each feed has been used up
    traces: dict[str, Traces] = field(default_factory=dict)
    by_second: dict[int, SecondTally] = field(default_factory=dict)  # by when the answer came
    setup_requests: int = 0
    cleanup_requests: int = 0
    unsent_requests: int = 0
    seconds: float = 0.0  # of the measured phase
    phase: str = "load"  # while it runs: "warm-up", "load" or "clean-up"
    leftover_count: int = 0  # rows that the shards made and could not delete
    # By `Capture.table`: creates that gave no key or no answer, and those that failed halfway.
    untracked: Counter[str] = field(default_factory=Counter)
    doubtful: Counter[str] = field(default_factory=Counter)
    stopped: str = ""  # why it ended early, or did not send all its load
    serials_used: int = 0
    rules: RuleTally = field(default_factory=RuleTally)
    transport: str = ""
    client: ClientTally = field(default_factory=ClientTally)
    sample_set: SampleSet = field(default_factory=SampleSet)
    _began: float | None = None

    @property
    def requests(self) -> int:
        return sum(endpoint.requests for endpoint in self.endpoints.values())

    @property
    def samples(self) -> list[Sample]:
        return list(self.sample_set)

    def record(self, endpoint: str, tier: Tier, exchange: Exchange, *, success: bool) -> None:
        """Counts one measured exchange. The first one starts the clock."""
        if exchange.failure is Failure.UNSENT:
            self.unsent_requests += 1
            return
        if self._began is None:
            self._began = exchange.due
        elapsed = max(0.0, exchange.done - self._began)
        self.seconds = max(self.seconds, elapsed)
        latencies = [exchange.latency_ms / 1000]
        if exchange.trace and (success or is_error(exchange.outcome)):
            failure = None if success else exchange.outcome
            self.traces.setdefault(endpoint, Traces()).add(exchange.trace, latencies[0], failure)
        self.add(endpoint, tier, exchange.outcome, latencies, int(elapsed), success=success)

    def add(
        self,
        endpoint: str,
        tier: Tier,
        outcome: Outcome,
        latencies: Sequence[float],
        second: int,
        *,
        success: bool,
    ) -> EndpointTally:
        """Counts exchanges that ended alike, within one second of the phase."""
        if endpoint not in self.endpoints:
            self.endpoints[endpoint] = EndpointTally()
        counts, moment = self.endpoints[endpoint], self._second(second)
        counts.outcomes[tier, outcome] += len(latencies)
        moment.requests += len(latencies)
        moment.errors += len(latencies) * is_error(outcome)
        if not success:
            counts.turned_away.extend(latencies)
            return counts
        counts.successes[tier, outcome] += len(latencies)
        if moment.latency:
            counts.served.extend_with(moment.latency, latencies)
        else:
            counts.served.extend(latencies)
        return counts

    def merge(self, other: "Tally") -> "Tally":
        """Adds a tally of the same stretch of time to this one, and returns this one."""
        for name, endpoint in other.endpoints.items():
            self.endpoints.setdefault(name, EndpointTally()).merge(endpoint)
        for name, journey in other.journeys.items():
            self.journeys.setdefault(name, JourneyTally()).merge(journey)
        for name, keys in other.keys.items():
            self.keys.setdefault(name, set()).update(keys)
        for name, traces in other.traces.items():
            self.traces.setdefault(name, Traces()).merge(traces)
        self.drawn |= other.drawn
        for second, moment in other.by_second.items():
            self.by_second.setdefault(second, SecondTally()).merge(moment)
        for sample in other.sample_set:
            self.sample_set.add(sample)
        self.setup_requests += other.setup_requests
        self.cleanup_requests += other.cleanup_requests
        self.unsent_requests += other.unsent_requests
        self.seconds = max(self.seconds, other.seconds)
        self.leftover_count += other.leftover_count
        self.untracked.update(other.untracked)
        self.doubtful.update(other.doubtful)
        self.stopped = self.stopped or other.stopped
        self.serials_used = max(self.serials_used, other.serials_used)
        self.rules.merge(other.rules)
        self.transport = self.transport or other.transport
        self.client.merge(other.client)
        return self

    def append(self, later: "Tally") -> None:
        """Adds a phase that ran after this one, on as many workers or fewer."""
        seconds, workers = self.seconds + later.seconds, self.client.workers
        for counts in later.endpoints.values():
            if counts.stream:
                counts.stream.until += self.seconds
        shifted = {int(self.seconds) + second: it for second, it in later.by_second.items()}
        self.merge(replace(later, by_second=shifted))
        self.seconds, self.client.workers = seconds, workers

    def _second(self, second: int) -> SecondTally:
        if second not in self.by_second:
            self.by_second[second] = SecondTally()
            for old, moment in reversed(self.by_second.items()):
                if not moment.latency:
                    break
                if old < second - _OPEN_SECONDS:
                    moment.settle()
        return self.by_second[second]
