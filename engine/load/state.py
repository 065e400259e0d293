"""Everything that the runners of one shard share."""

import random
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ...core.body_check import BodyCheck
from ...core.contract import Contract, ContractCheck
from ...core.plan import EndpointPlan, Leg, Plan, Pool, Step, Think
from ...core.tally import Tally
from ...core.thresholds import limits_for_one
from ..http.channel import Network
from .feeds import Feeds
from .job import EndpointState, Job, JourneyJob
from .packer import Packer
from .pools import PoolRows
from .recorder import Recorder
from .spread import order, share


class ShardState:
    def __init__(self, plan: Plan, network: Network) -> None:
        self.plan = plan
        self.network = network
        self.packer = Packer(network)
        self.recorder = Recorder(traces=plan.target.transport.trace)
        self.size = share(plan.load.connections, plan.shard, plan.shards)
        self.serial = plan.first_serial + plan.shard
        self.halted = False
        self.lent = 0  # places that must stay free
        # Whether it matters which runner sends. A server's first cookie makes it so.
        self.has_personas = len(plan.users) > 1 or network.is_spread
        self.ran_dry = ""  # why a feed has nothing more to give
        self.walking = 0  # journeys that are under way
        self.cuts_journeys = False  # they end after the step that is in flight
        self.feeds = Feeds(plan)
        self.endpoints = _endpoints(plan)
        self._by_name = {endpoint.name: endpoint for endpoint in self.endpoints}
        self._journeys = [
            EndpointState(it.name, ContractCheck(Contract(), {}), None) for it in plan.journeys
        ]
        self._chance = random.Random(f"{plan.seed}/{plan.shard}")
        self.used = len(plan.journeys) or sum(
            1 for it in plan.endpoints if it.steps and it.weight > 0
        )
        named = {step.capture.pool: Pool() for step in plan.steps if step.capture}
        self.pools = {name: PoolRows(name, pool) for name, pool in {**named, **plan.pools}.items()}
        for rows in self.pools.values():
            for row in rows.pool.stock[plan.shard :: plan.shards]:
                rows.created(row)
        self._supplies: dict[tuple[EndpointState, int], Job] = {}

    @property
    def unmeasured(self) -> Tally:
        """For all that the next batch tells besides measured exchanges."""
        return self.recorder.batch.unmeasured

    def pause(self, think: Think) -> float:
        return self._chance.uniform(*think)

    def user_of(self, runner: int) -> str:
        plan = self.plan
        return plan.users[(runner * plan.shards + plan.shard) % len(plan.users)]

    def jobs(self, count: int | None, *, measured: bool) -> Iterator[Job]:
        """This shard's part of `count` requests or journeys, in order."""
        plan = self.plan
        if not plan.journeys:
            pairs = zip(self.endpoints, plan.endpoints, strict=True)
            return order(plan, [self._jobs_of(*pair, measured) for pair in pairs], count)
        for_leg = partial(self._leg_job, measured)
        journeys = zip(self._journeys, plan.journeys, strict=True)
        jobs = [[JourneyJob(state, journey, measured, for_leg)] for state, journey in journeys]
        units = (EndpointPlan(it.plan.name, (it.step,), weight=it.plan.weight) for [it] in jobs)
        return order(replace(plan, endpoints=tuple(units)), jobs, count)

    def _jobs_of(self, endpoint: EndpointState, plan: EndpointPlan, measured: bool) -> list[Job]:
        jobs = [self._job(endpoint, n, step, measured) for n, step in enumerate(plan.steps)]
        for user, steps in plan.others.items():
            for job, step in zip(jobs, steps, strict=True):
                job.others[user] = self._job(endpoint, job.index, step, measured)
                job.others[user].sightings = job.sightings  # one sample serves for all users
        for job in jobs:
            job.stuck = plan.hangs
        return jobs

    def _leg_job(self, measured: bool, leg: Leg) -> Job:
        endpoint = self._by_name.get(leg.endpoint, self.endpoints[0])
        job = self._job(endpoint, -1, leg.step, measured and bool(leg.endpoint))
        job.keys_left = -1  # earlier steps may fill its slots
        return job

    def _job(self, endpoint: EndpointState, index: int, step: Step, measured: bool) -> Job:
        job, feeds = Job(endpoint, index, step, measured), self.plan.feeds
        job.draws = [(feeds[it].slots[0], self.feeds.draw(it, endpoint.name)) for it in step.feeds]
        if (
            len(step.feeds) == 1
            and feeds[step.feeds[0]].draw == "turn"
            and not self.packer.hooked  # a hook may raise, which only the longer way expects
            and replace(step, feeds=()).is_constant
        ):
            job.draw, job.keys_left = job.draws[0][1], feeds[step.feeds[0]].count
        return job

    def unmeasured_job(self, endpoint: EndpointState, step: Step) -> Job:
        key = endpoint, id(step)
        if key not in self._supplies:
            self._supplies[key] = self._job(endpoint, -1, step, measured=False)
        return self._supplies[key]


def _endpoints(plan: Plan) -> list[EndpointState]:
    rules = None
    if plan.rules:
        from ...rules.responses import ResponseRules  # slow to import

        rules = ResponseRules(plan.rules)
    compiled: dict[int, dict[str, BodyCheck]] = {}
    endpoints = []
    for endpoint in plan.endpoints:
        contract = endpoint.contract
        check = ContractCheck(contract, compiled.setdefault(id(contract.defs), {}))
        for status in (200, 201):  # compiling later would stall the requests in flight
            check.lookup(status, "application/json")
        ruled = rules.for_endpoint(endpoint.endpoint) if rules else None
        limits = partial(limits_for_one, endpoint.p95_ms, endpoint.thresholds)
        whole, streamed = limits(streamed=False), limits(streamed=True)
        endpoints.append(EndpointState(endpoint.endpoint, check, ruled, whole, streamed))
    return endpoints
