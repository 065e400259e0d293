"""All that the engine needs for a timed phase, as plain data. One process is just one shard.

IDs that stay valid for the whole phase are already encoded into the templates. Only what the phase
itself creates goes through a pool: a create adds a row of keys, a delete takes one, and the shard
deletes the rows that are left when it ends. It tells the run of each, for the journal.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from .capture import Capture
from .case import Tier
from .contract import Contract
from .feed import Feed
from .operation import Json
from .target import Target
from .template import Template
from .thresholds import Threshold
from .unique import Unique

Think: TypeAlias = tuple[float, float]  # the shortest and the longest pause, in seconds


@dataclass(frozen=True)
class Step:
    template: Template
    tier: Tier = Tier.HAPPY
    uniques: Mapping[str, Unique] = field(default_factory=dict)  # by slot name
    capture: Capture | None = None  # adds a row to `capture.pool`
    consumes: str | None = None  # a pool: one row is taken from it, and fills the other slots
    # What a success leaves of that row: nothing, a row for clean-up, or one that serves again.
    leaves: Literal["nothing", "spent", "fresh"] = "nothing"
    before: tuple["Step", ...] = ()  # unmeasured, in turn: they get its resource ready
    takes: Capture | None = None  # in `before`: what its answer gives the steps after it
    missing: Mapping[str, Json] = field(default_factory=dict)  # for those slots, if one fails
    params: Mapping[str, Json] = field(default_factory=dict)  # `request.params` in rules
    param_slots: Mapping[str, str] = field(default_factory=dict)  # the slot of each that has one
    feeds: tuple[str, ...] = ()  # a row of each fills its slots, unless a step before it drew one
    keys: tuple[str, ...] = ()  # the slots that say which row it is about
    is_by_path: bool = False  # those are all in its path
    fixed_key: str = ""  # which row, or which query, where no slot says
    index: int | None = None  # by which its samples are known, if not by its place

    @property
    def is_constant(self) -> bool:
        """Whether it is the same each time, but for what a journey hands on."""
        return not (self.uniques or self.consumes or self.before or self.feeds)

    @property
    def changes_row_first(self) -> bool:
        return any(step.template.method != "GET" for step in self.before)

    def params_with(self, values: Mapping[str, Json]) -> Mapping[str, Json]:
        if not self.param_slots:
            return self.params
        return {**self.params, **{name: values[slot] for name, slot in self.param_slots.items()}}


@dataclass(frozen=True)
class Pool:
    """Rows that a consuming step failed to delete go back to the pool."""

    supply: Step | None = None  # sent, as set-up, when a row is needed and there is none
    delete: Template | None = None  # sent, as clean-up, for each row that is left
    missing: Mapping[str, Json] = field(default_factory=dict)  # a row to use when supply fails
    stock: tuple[Mapping[str, Json], ...] = ()  # rows made in set-up, where no supply can work
    journaled: bool = True  # False where a key is a credential
    nonces: Mapping[str, Unique] = field(default_factory=dict)  # the delete's other slots


@dataclass(frozen=True)
class EndpointPlan:
    """Requests are spread over endpoints by weight, then evenly over tiers, then over steps."""

    endpoint: str
    steps: tuple[Step, ...]
    contract: Contract = field(default_factory=Contract)
    weight: float = 1.0
    p95_ms: float = 200.0
    error_rate: float = 0.01
    min_success: float = 0.9
    hangs: bool = False  # it timed out in set-up, so it must not be given every connection
    thresholds: tuple[Threshold, ...] = ()
    others: Mapping[str, tuple[Step, ...]] = field(default_factory=dict)  # those steps, by user


@dataclass(frozen=True)
class Leg:
    """A step of a journey."""

    name: str  # as the report has it
    endpoint: str  # empty for an unmeasured read, which fetches an edit token
    step: Step
    statuses: frozenset[int]  # after which the journey goes on
    think: Think = (0.0, 0.0)  # after it
    deletes: tuple[int, ...] = ()  # the places of the legs whose rows it removes


@dataclass(frozen=True)
class JourneyPlan:
    name: str
    legs: Mapping[str, tuple[Leg, ...]]  # by user; one who has none goes as the main user
    weight: float = 1.0
    think: Think = (0.0, 0.0)  # before its user begins another
    min_success: float = 0.9
    thresholds: tuple[Threshold, ...] = ()
    is_partial: bool = False  # set-up could not get past its last leg, so it is never completed

    @property
    def length(self) -> int:
        return sum(1 for leg in self.legs[""] if leg.endpoint)


@dataclass(frozen=True)
class Stage:
    """Moves in a straight line from the level before it (0 at first) to `level`."""

    seconds: float  # 0 jumps at once
    level: float


@dataclass(frozen=True)
class Load:
    requests: int | None = 100  # measured requests in all; None runs for the duration or stages
    duration: float | None = None
    concurrency: int = 20
    rate: float | None = None  # requests a second; None is a closed loop
    arrival: Literal["constant", "poisson"] = "constant"
    stages: tuple[Stage, ...] = ()
    staged: Literal["rate", "concurrency"] = "rate"  # what a stage's level means
    warmup: float = 0.0  # seconds before measuring; its requests count as set-up
    stop_on_breach: bool = False
    think: Think = (0.0, 0.0)  # after each answer, in a closed loop

    @property
    def seconds(self) -> float | None:
        """How long it measures at most, or None when only the count ends it."""
        if self.duration is None and self.stages:
            return sum(stage.seconds for stage in self.stages)
        return self.duration

    @property
    def paced(self) -> bool:
        """Whether requests are due at set times, whatever the server does."""
        return self.rate is not None or (bool(self.stages) and self.staged == "rate")

    @property
    def connections(self) -> int:
        """The most that it can use."""
        if self.requests is None or self.warmup:
            return self.concurrency
        return max(1, min(self.concurrency, self.requests))


@dataclass(frozen=True)
class Plan:
    target: Target
    endpoints: tuple[EndpointPlan, ...]
    load: Load = Load()
    pools: Mapping[str, Pool] = field(default_factory=dict)
    rules: tuple[Mapping[str, Any], ...] = ()  # rubrics, as `rules.responses` reads them
    seed: int = 0
    first_serial: int = 0  # for unique values; shards take turns counting up from it
    shard: int = 0
    shards: int = 1
    feeds: Mapping[str, Feed] = field(default_factory=dict)
    users: tuple[str, ...] = ("",)  # connections take turns at being these
    # With any, only they are sent, and the load's count and rate are of journeys.
    journeys: tuple[JourneyPlan, ...] = ()
    least_rps: Threshold | None = None  # of all endpoints together

    @property
    def unit(self) -> str:
        """What the load's count and rate are of."""
        return "journeys" if self.journeys else "requests"

    @property
    def journey_length(self) -> float:
        """The requests that each unit of the load stands for."""
        weights = sum(journey.weight for journey in self.journeys)
        return sum(it.weight * it.length for it in self.journeys) / weights if weights else 1.0

    @property
    def steps(self) -> list[Step]:
        """Those of every user, and those that supply them or go before them."""
        steps = [s for it in self.endpoints for own in (it.steps, *it.others.values()) for s in own]
        steps += [leg.step for it in self.journeys for legs in it.legs.values() for leg in legs]
        steps += [pool.supply for pool in self.pools.values() if pool.supply]
        return steps + [earlier for step in steps for earlier in step.before]

    @property
    def is_empty(self) -> bool:
        return not self.journeys and not any(it.steps and it.weight > 0 for it in self.endpoints)
