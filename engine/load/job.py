"""A plan's endpoints and steps, with the state that one shard keeps for each."""

import zlib
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Protocol

from ...core.body_check import BodyCheck, SchemaMiss
from ...core.case import Tier
from ...core.contract import ContractCheck
from ...core.exchange import Exchange, Outcome, Request
from ...core.plan import JourneyPlan, Leg, Step
from ...core.samples import SampleKey
from ...core.success import BodyTest
from ..http.channel import Channel
from ..http.cookies import CookieJar
from ..http.head import Head
from .packer import Fill, Packer, Values

if TYPE_CHECKING:
    from ...rules.responses import EndpointRules


@dataclass(slots=True, eq=False)
class EndpointState:
    """What one shard knows of an endpoint while it sends."""

    name: str
    contract: ContractCheck
    rules: "EndpointRules | None"
    limits: Mapping[str, float] = field(default_factory=dict)  # for one answer, by measure
    stream_limits: Mapping[str, float] = field(default_factory=dict)
    in_flight: int = 0
    backlog: "deque[tuple[float, Job]]" = field(default_factory=deque)  # due times, under a rate
    keys: set[object] = field(default_factory=set)  # that its happy requests were about


class Job:
    """A step. Warm-up, a pool's supply and `before` have jobs of their own, all unmeasured."""

    __slots__ = (
        "_rowless",
        "draw",
        "draws",
        "endpoint",
        "fill",
        "fill_with_cookies",
        "index",
        "is_constant",
        "key_of",
        "keys_left",
        "measured",
        "others",
        "payload",
        "sightings",
        "sorts",
        "step",
        "stuck",
        "uniques",
        "uses_rows",
        "version",
    )
    fill: Fill

    def __init__(
        self, endpoint: EndpointState, index: int, step: Step, measured: bool, stuck: bool = False
    ) -> None:
        self.endpoint = endpoint
        self.index = index if step.index is None else step.index
        self.step = step
        self.measured = measured
        self.uniques = [(name, unique.maker()) for name, unique in step.uniques.items()]
        self.uses_rows = bool(step.capture or step.consumes or step.takes)
        self.is_constant = step.is_constant
        self.draws: list[tuple[str, Callable[[], Values]]] = []  # for each feed, with a slot of its
        self.draw: Callable[[], Values] | None = None  # where one feed, in turn, fills every slot
        is_counted = measured and step.tier is Tier.HAPPY
        self.key_of = _key_of(step) if is_counted and step.keys else None
        self.keys_left = -1  # requests until its keys come round again, where they do
        self.others: dict[str, Job] = {}  # the same, as each other user sends it
        self.fill_with_cookies: Callable[[Values, CookieJar], Any] | None = None
        self.version = 0  # the packer's, when `fill` was compiled
        self.payload: Any = None  # when it is the same every time
        self.stuck = stuck  # its last request timed out
        self.sorts: dict[int, ResponseSort] = {}  # by status
        self.sightings: dict[tuple[Outcome, str], Sighting] = {}  # by outcome and schema miss
        self._rowless: Job | None = None

    def compile(self, packer: Packer, *, is_bare: bool) -> None:
        """Before its first request, and when the credentials have changed."""
        step = self.step
        self.fill, self.version = packer.compile(step.template), packer.version
        self.fill_with_cookies = None
        if self.is_constant and is_bare and not packer.change_for(step.template):
            self.payload = self.fill({})
        if self.measured and step.tier is Tier.HAPPY and not step.keys:
            self.endpoint.keys.add(step.fixed_key)

    def filled_with(self, packer: Packer, values: Values, jar: CookieJar) -> Any:
        if self.fill_with_cookies is None:
            self.fill_with_cookies = packer.compile_with_cookies(self.step.template)
        return self.fill_with_cookies(values, jar)

    def rowless(self) -> "Job":
        """For when its pool is empty. It then names a missing row, which is no happy request."""
        if self._rowless is None and self.step.tier is Tier.HAPPY:
            step = replace(self.step, tier=Tier.EDGE)
            self._rowless = Job(self.endpoint, self.index, step, self.measured)
            self._rowless.draws = self.draws
        return self._rowless or self


def _key_of(step: Step) -> Callable[[Values], object]:
    """What a feed puts in a body or a query may be long, or a list."""
    values_of = itemgetter(*step.keys)
    if not step.feeds or step.is_by_path:
        return values_of
    return lambda values: zlib.crc32(repr(values_of(values)).encode(errors="replace"))


class LegJob:
    __slots__ = (
        "deletes",
        "following",
        "job",
        "kept",
        "name",
        "place",
        "statuses",
        "takes",
        "think",
    )

    def __init__(self, leg: Leg, place: int, job: Job, following: "LegJob | None") -> None:
        self.name, self.statuses, self.think, self.deletes = (
            leg.name,
            leg.statuses,
            leg.think,
            leg.deletes,
        )
        self.place, self.job, self.following = place, job, following
        # A new row's keys come from its capture, so none is handed on that clean-up does not have.
        takes, capture = leg.step.takes, leg.step.capture
        keys = {source: key for key, source in capture.sources.items()} if capture else {}
        sources = takes.sources.items() if takes else ()
        is_kept = all(source in keys for _, source in sources)
        self.kept = [(name, keys[source]) for name, source in sources] if is_kept else []
        self.takes = None if is_kept else takes
        if self.takes and capture:
            foreign = {n: capture.foreign.get(keys.get(it, ""), frozenset()) for n, it in sources}
            self.takes = replace(self.takes, foreign=foreign)


class JourneyJob(Job):
    """What a load model hands to a runner for a whole journey. It is never sent itself."""

    __slots__ = ("_job_for", "_legs", "plan")

    def __init__(
        self,
        endpoint: EndpointState,
        plan: JourneyPlan,
        measured: bool,
        job_for: Callable[[Leg], Job],
    ) -> None:
        super().__init__(endpoint, 0, plan.legs[""][0].step, measured)
        self.plan = plan
        self._job_for = job_for
        self._legs: dict[str, LegJob] = {}

    def first_leg(self, user: str) -> LegJob:
        if user not in self._legs:
            following = None
            for place, leg in reversed([*enumerate(self.plan.legs.get(user, self.plan.legs[""]))]):
                following = self._legs[user] = LegJob(leg, place, self._job_for(leg), following)
        return self._legs[user]


@dataclass(slots=True, eq=False)
class Group:
    """The times of exchanges that ended alike, until the next batch takes them."""

    success: bool
    to_beat: float = 0.0  # the latency above which a trace is worth keeping
    latencies: list[float] = field(default_factory=list)
    service_times: list[float] = field(default_factory=list)
    first_bytes: list[float] = field(default_factory=list)
    unchecked: int = 0
    size: int = 0
    untried: bool = True


@dataclass(slots=True, eq=False)
class Sighting:
    """How often a sample's kind came again."""

    key: SampleKey
    min_in_flight: int
    count: int = 0


@dataclass(slots=True, eq=False)
class ResponseSort:
    """What is known of one step's answers with one status and content type."""

    content_type: bytes
    check: BodyCheck | SchemaMiss | None
    group: Group
    is_data: BodyTest | None  # where only the body can tell a success from a page
    accepts: Callable[[bytes], bool] | None = field(init=False)
    routine: Sighting | None = None  # set once a good answer needs only counting
    accepted: bytes | None = None  # the last good body: the same again needs no second check

    def __post_init__(self) -> None:
        self.accepts = self.is_data
        if isinstance(self.check, BodyCheck):
            self.accepts = self.check.accepts


class InFlight(Protocol):
    """A request that has been sent, as the recorder sees it."""

    job: Job
    channel: Channel
    due: float
    values: Values

    def request(self) -> Request: ...

    def in_flight(self) -> int: ...


class LazyResponse:
    """A small, plain answer as a user's rules read it: what no rule asks for is never worked out.

    It is good only until its runner sends again.
    """

    __slots__ = ("_head", "_now", "_runner", "body", "cut", "status")

    def __init__(self, runner: InFlight, head: Head, body: bytes, now: float) -> None:
        self._runner, self._head, self._now = runner, head, now
        self.status, self.body, self.cut = head.status, body, False

    @property
    def request(self) -> Request:
        return self._runner.request()

    @property
    def headers(self) -> dict[str, str]:
        return self._head.headers()

    @property
    def latency_ms(self) -> float:
        return (self._now - (self._runner.due or self._runner.channel.sent)) * 1000

    def whole(self) -> Exchange:
        runner = self._runner
        return runner.channel.exchange(
            self.request, self._head, self.body, False, self._now, runner.due
        )
