"""A plan's endpoints and steps, with the state that one shard keeps for each."""

from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..core.case import Tier
from ..core.contract import ContractCheck
from ..core.exchange import Outcome
from ..core.plan import Step
from .packer import Fill

if TYPE_CHECKING:
    from ..rules.responses import EndpointRules
    from .recorder import Reading, Sighting


class Lane:
    """An endpoint."""

    __slots__ = ("backlog", "contract", "endpoint", "in_flight", "rules")

    def __init__(
        self, endpoint: str, contract: ContractCheck, rules: "EndpointRules | None"
    ) -> None:
        self.endpoint = endpoint
        self.contract = contract
        self.rules = rules
        self.in_flight = 0
        self.backlog: deque[tuple[float, Job]] = deque()  # due times, under a rate


class Job:
    """A step. Warm-up and a pool's supply have jobs of their own, which are not measured."""

    __slots__ = (
        "_rowless",
        "fill",
        "index",
        "lane",
        "measured",
        "payload",
        "readings",
        "sightings",
        "step",
        "stuck",
        "uniques",
        "uses_rows",
        "version",
    )
    fill: Fill

    def __init__(
        self, lane: Lane, index: int, step: Step, measured: bool, stuck: bool = False
    ) -> None:
        self.lane = lane
        self.index = index
        self.step = step
        self.measured = measured
        self.uniques = [(name, unique.maker()) for name, unique in step.uniques.items()]
        self.uses_rows = step.capture is not None or step.consumes is not None
        self.version = 0  # the packer's, when `fill` was compiled
        self.payload: Any = None  # when it is the same every time
        self.stuck = stuck  # its last request timed out
        self.readings: dict[int, Reading] = {}  # by status
        self.sightings: dict[tuple[Outcome, str], Sighting] = {}  # by outcome and schema miss
        self._rowless: Job | None = None

    def rowless(self) -> "Job":
        """For when its pool is empty. It then names a missing row, which is no happy request."""
        if self._rowless is None and self.step.tier is Tier.HAPPY:
            step = replace(self.step, tier=Tier.EDGE)
            self._rowless = Job(self.lane, self.index, step, self.measured)
        return self._rowless or self
