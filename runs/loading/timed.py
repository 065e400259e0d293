"""Gets a plan ready, runs it while keeping the login alive, and judges what it sampled."""

import contextlib
import math
import time
from collections import Counter
from dataclasses import replace
from functools import partial

import anyio

from ...core.breach import FEWEST_WITNESSES, Breach, breaches, rate_breaches
from ...core.errors import unwrapped
from ...core.exchange import Failure, is_down
from ...core.figures import progress_rows
from ...core.plan import EndpointPlan, Load, Plan
from ...core.progress import Progress
from ...core.tally import Tally
from ...engine.execute import check_cluster, execute
from ...engine.workers.coordinator import Control
from ...target.client import HaltError
from ..checks import run_checks
from ..context import RunContext
from ..findings.confirm import confirm
from ..resources.draft import Resource
from ..schedule import run_trials
from ..set_up import set_up
from .choice import affordable, side_lists
from .feed_checks import check_feeds
from .journeys import Journeys
from .making import make_plan
from .planner import Planner

_SET_UP_SECONDS, _CONFIRM_SECONDS, _RACE_SECONDS, _RIGHTS_SECONDS = 300.0, 20.0, 15.0, 60.0
_FASTEST = 200_000  # requests a second, for the range that marks are reserved from
_LOGIN_POLL = 0.1  # seconds
_SAMPLE_SIZES = (5, 20, 60, 200)  # it grows to each in turn, and at the last its figures stand
_LARGEST_SAMPLE = 5_000  # for a threshold so tight that two answers in 200 miss it
_FURTHER_SECONDS = 30.0


class Timed:
    def __init__(self, context: RunContext) -> None:
        self.context = context
        self.planner = Planner(context)
        self.plan = Plan(context.connection.target, ())
        self.journeys = Journeys(self.planner)
        self._latest = Tally()
        self._used: Counter[str] = Counter()  # how far earlier phases got in each feed

    async def prepare(self) -> None:
        check_feeds(self.context)
        context, nodes = self.context, affordable(self.context)
        await check_cluster(context.options.scheduler)
        await set_up(
            context, [*nodes, *side_lists(context)], context.options.tiers, _SET_UP_SECONDS
        )
        with contextlib.suppress(HaltError):
            if not context.client.halted:
                self.plan = await make_plan(self.planner, self.journeys, nodes)
        endpoints = (replace(e, hangs=self._hung(e.endpoint)) for e in self.plan.endpoints)
        self.plan = replace(self.plan, endpoints=tuple(endpoints))

    def _hung(self, endpoint: str) -> bool:
        closest = self.context.known.closest.get(endpoint)
        return closest is not None and closest.exchange.failure is Failure.TIMEOUT

    @property
    def origins(self) -> dict[str, Counter[str]]:
        planned = self.planner.planned.items()
        return {
            name: Counter(it.draft.case.origin for it in steps if it.actor is steps[0].actor)
            for name, steps in planned
        }

    def missed_rates(self, tally: Tally) -> dict[str, str]:
        return {it.endpoint: it.reason for it in rate_breaches(self.plan, tally)}

    async def run(self, plan: Plan, detail: str = "") -> Tally:
        context, options = self.context, self.context.options
        if context.client.halted:
            return Tally()

        def show(tally: Tally) -> None:
            self._latest, load = tally, plan.load
            context.show(tally)
            done = tally.requests / plan.journey_length / load.requests if load.requests else 0.0
            share = max(done, tally.seconds / (load.seconds or math.inf))
            progress = Progress(tally.phase, min(share, 1), detail, progress_rows(tally))
            context.watcher.progress(progress)

        ledger = context.dispatcher.ledger
        try:
            plan, stock = await self.planner.steps.stock(plan)
        except HaltError:
            return Tally()
        ledger.serials.reserve(_most_serials(plan))
        control, self._latest = Control(context.stop, show, ledger.pooled), Tally()
        target, first = context.connection.current_target, ledger.serials.first_unused
        feeding, feeds = context.dispatcher.drafter.feeding, plan.feeds.items()
        used = self._used | feeding.used
        feeds_now = {name: replace(feed, used=used[name]) for name, feed in feeds}
        plan = replace(plan, target=target, first_serial=first, feeds=feeds_now)
        all_deleted = False
        try:
            with unwrapped():
                async with anyio.create_task_group() as group:
                    group.start_soon(self._keep_login, control)
                    result = await execute(
                        plan, workers=options.workers, scheduler=options.scheduler, control=control
                    )
                    all_deleted = not (result.client.lost_workers or result.leftover_count)
                    group.cancel_scope.cancel()
        finally:
            self._take_rows_back(stock, all_deleted=all_deleted)
        for name, feed in plan.feeds.items():
            if feed.draw == "once":
                feeding.spend(name, result.drawn[name])
            else:  # the next phase must not find its keys in a cache
                self._used[name] = feed.used + result.requests // max(1, len(plan.endpoints))
        with contextlib.suppress(HaltError):  # a short phase can end between two looks
            if any(is_down(sample.exchange.outcome) for sample in result.samples):
                await context.client.check_pulse()
            if refused := self._newly_refused(result, Counter()):
                await self._check_logins(refused)
        context.show(result)
        self._absorb(result)
        return result

    def _take_rows_back(self, stock: list[Resource], *, all_deleted: bool) -> None:
        dispatcher = self.context.dispatcher
        for resource in stock:  # the shards have reported them as their own
            dispatcher.inventory.forget(resource)
        if self.planner.steps.pools:
            dispatcher.ledger.close_pools(rows_left=not all_deleted)
        if not all_deleted:
            dispatcher.ledger.doubtful.update(self.planner.steps.tables.values())

    async def _keep_login(self, control: Control) -> None:
        client, seen = self.context.client, Counter[str]()
        users = {*client.stand_ins.values(), *client.users[: len(self.plan.users)]}
        while client.user.logs_in:
            await anyio.sleep(_LOGIN_POLL)
            refused = self._newly_refused(self._latest, seen)
            if not refused and not any(user.expiring for user in users):
                continue
            try:
                async with control.place():
                    for user in users:
                        await user.keep_fresh()
                    if refused:
                        await self._check_logins(refused)
                    control.set_credentials(self.context.connection.credentials)
            except HaltError:
                control.halt()
                return

    async def _check_logins(self, endpoint: str) -> None:
        """The counts do not say whose request was refused."""
        client = self.context.client
        for user in dict.fromkeys(it.actor for it in self.planner.planned[endpoint]):
            await client.check_login(endpoint, user)

    def _newly_refused(self, tally: Tally, seen: Counter[str]) -> str | None:
        """An endpoint that had worked, and has refused the login since the last look."""
        client, working = self.context.client, self.context.known.working
        refusals = Counter[str]()
        for endpoint, counts in tally.endpoints.items():
            user = client.usual_actor(endpoint)
            for status, count in counts.statuses.items():
                if user.may_have_lapsed(status, counts.redirects.get(status, "")):
                    refusals[endpoint] += count
        recent = refusals - seen
        seen |= refusals
        return next((endpoint for endpoint in recent if endpoint in working), None)

    def _absorb(self, tally: Tally) -> None:
        context = self.context
        context.dispatcher.serials.spend(tally.serials_used)
        for sample in tally.samples:
            attempt = self.planner.attempt(sample)
            context.note_rule_failures(attempt)
            for candidate in context.collector.check(attempt, sample.miss, sample.count):
                candidate.least_in_flight = sample.min_in_flight
        ledger, tables = context.dispatcher.ledger, self.planner.steps.tables
        ledger.doubtful.update(name for name in tally.doubtful if name in ledger.tables)
        for name, count in tally.untracked.items():
            if table := ledger.tables.get(tables.get(name, name)):
                ledger.doubtful.add(table.name)
                why = "no answer gave its key" if table.deletes else table.no_delete
                ledger.unknown[table.name, why] += count

    async def follow_up(self) -> None:
        """Explains each crash, looks for races, and tries who may do what. None is measured."""
        context, most = self.context, self.context.options.load.concurrency

        async def explain() -> None:
            for candidate in context.collector.unexamined():
                context.watcher.progress(Progress("shrink", None, candidate.endpoint))
                await confirm(context.dispatcher, candidate, most)

        with context.client.sender.whole_streams():
            await context.within(_CONFIRM_SECONDS, explain)
        feeding, planned = context.dispatcher.drafter.feeding, self.planner.planned.items()
        # These send a request twice, which a feed may forbid.
        endpoints = [
            name for name, its in planned if not any(feeding.draws_once(it.draft) for it in its)
        ]
        races = partial(run_checks, context, endpoints, under_load=True)
        await context.within(_RACE_SECONDS, races)
        await run_trials(context, endpoints, _RIGHTS_SECONDS, under_load=True)


def _most_serials(plan: Plan) -> int:
    """A request takes one, and so may the create that supplies it, and each step before either."""
    load, each = plan.load, 2 + 2 * max((len(step.before) for step in plan.steps), default=0)
    each += max((it.length for it in plan.journeys), default=0)
    seconds = load.warmup + (0 if load.requests else load.seconds or 0)
    return int(each * (2 * (load.requests or 0) + seconds * (load.rate or _FASTEST)))


async def measure_further(timed: Timed, tally: Tally) -> int:
    """For where a threshold was missed by so few answers that it may be chance.

    Adds what it measures to `tally`, and returns the number of those requests.
    """
    context, plan = timed.context, timed.plan
    before, deadline = tally.requests, time.monotonic() + _FURTHER_SECONDS
    rates = {name: c.requests / (tally.seconds or 1) for name, c in tally.endpoints.items()}
    while not tally.stopped and not context.client.halted and time.monotonic() < deadline:
        wanted = {
            endpoint.endpoint: count
            for endpoint in plan.endpoints
            if endpoint.steps and not _draws_once(plan, endpoint)
            if (count := _wanted(endpoint, tally, endpoint.endpoint in context.known.reached))
        }
        if not wanted:
            break
        endpoints = tuple(
            replace(endpoint, weight=wanted[endpoint.endpoint])
            for endpoint in plan.endpoints
            if endpoint.endpoint in wanted
        )
        load = Load(
            requests=sum(wanted.values()),
            duration=deadline - time.monotonic(),
            concurrency=plan.load.concurrency,
            rate=sum(rates[name] for name in wanted) if plan.load.paced else None,
            arrival=plan.load.arrival,
            think=plan.load.think,
        )
        narrowed = replace(plan, endpoints=endpoints, load=load)
        further = await timed.run(narrowed, "measuring further")
        further.unsent_requests = 0  # the user did not ask for them
        tally.append(further)
        if not further.requests:
            break
    return tally.requests - before


def _draws_once(plan: Plan, endpoint: EndpointPlan) -> bool:
    return any(plan.feeds[name].draw == "once" for step in endpoint.steps for name in step.feeds)


def _wanted(endpoint: EndpointPlan, tally: Tally, reached: bool) -> int:
    """How many more requests the endpoint should get."""
    counts = tally.endpoints.get(endpoint.endpoint)
    if counts is None:
        return 0
    found = breaches(endpoint, counts)
    if not reached and not counts.successes:  # it has no latency to judge
        found = [breach for breach in found if not breach.slow]
    if not found or any(breach.beyond_chance for breach in found):
        return 0
    # A sample may be a part of the endpoint's requests: its happy ones, or its successes.
    most = max(math.ceil(_lacking(breach) * counts.requests / breach.total) for breach in found)
    return min(most, _LARGEST_SAMPLE)


def _lacking(breach: Breach) -> int:
    size = next((size for size in _SAMPLE_SIZES if size > breach.total), 0)
    if not size and breach.bad < FEWEST_WITNESSES:
        size = min(math.ceil(breach.bad / breach.allowed), _LARGEST_SAMPLE)
    return max(0, size - breach.total)
