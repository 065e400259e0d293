"""Everything that the slots of one shard share."""

from typing import TYPE_CHECKING

from ..core.contract import BodyCheck, ContractCheck
from ..core.plan import Plan, Pool, Step
from ..core.tally import Tally
from .channel import Network
from .job import Job, Lane
from .packer import Packer
from .recorder import Recorder
from .rows import PoolRows
from .spread import share

if TYPE_CHECKING:
    from .slot import Slot


class Workbench:
    def __init__(self, plan: Plan, network: Network) -> None:
        self.plan = plan
        self.network = network
        self.packer = Packer(network)
        self.recorder = Recorder()
        self.size = share(plan.load.connections, plan.shard, plan.shards)
        self.idle: list[Slot] = []  # the last one was used last, so its connection is warm
        self.serial = plan.first_serial + plan.shard
        self.halted = False
        self.lent = 0  # places that must stay free
        self.lanes = _lanes(plan)
        self.used = sum(1 for endpoint in plan.endpoints if endpoint.steps and endpoint.weight > 0)
        steps = [step for endpoint in plan.endpoints for step in endpoint.steps]
        steps += [pool.supply for pool in plan.pools.values() if pool.supply]
        named = {step.capture.pool: Pool() for step in steps if step.capture}
        self.pools = {name: PoolRows(name, pool) for name, pool in {**named, **plan.pools}.items()}
        for rows in self.pools.values():
            for row in rows.pool.stock[plan.shard :: plan.shards]:
                rows.created(row)
        self._supplies: dict[tuple[Lane, int], Job] = {}

    @property
    def rest(self) -> Tally:
        """For all that the next batch tells besides measured exchanges."""
        return self.recorder.batch.rest

    def jobs(self, measured: bool) -> list[list[Job]]:
        return [
            [Job(lane, n, step, measured, endpoint.hangs) for n, step in enumerate(endpoint.steps)]
            for lane, endpoint in zip(self.lanes, self.plan.endpoints, strict=True)
        ]

    def supply(self, lane: Lane, step: Step) -> Job:
        key = lane, id(step)
        if key not in self._supplies:
            self._supplies[key] = Job(lane, -1, step, measured=False)
        return self._supplies[key]


def _lanes(plan: Plan) -> list[Lane]:
    rules = None
    if plan.rules:
        from ..rules.responses import ResponseRules  # slow to import

        rules = ResponseRules(plan.rules)
    compiled: dict[int, dict[str, BodyCheck]] = {}
    lanes = []
    for endpoint in plan.endpoints:
        contract = endpoint.contract
        check = ContractCheck(contract, compiled.setdefault(id(contract.defs), {}))
        for status in (200, 201):  # compiling later would stall the requests in flight
            check.lookup(status, "application/json")
        ruled = rules.for_endpoint(endpoint.endpoint) if rules else None
        lanes.append(Lane(endpoint.endpoint, check, ruled))
    return lanes
