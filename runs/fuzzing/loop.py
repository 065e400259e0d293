"""The fuzzing loop: a few parallel, each taking the endpoint that has had the least time."""

import contextlib
import heapq
import math
import time
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import count

import anyio

from ...core.exchange import Failure
from ...core.figures import progress_rows
from ...core.progress import Progress
from ...core.tally import Tally
from ...target.client import HaltError
from ..checks.read_back import read_back
from ..context import RunContext
from ..findings.cause import explain
from ..findings.collector import Candidate
from ..findings.confirm import confirm, history
from ..findings.symptoms import Symptom
from ..ledger.serials import FAR_NUMBER
from ..resources.draft import Attempt, Draft, Resource, UnsentError, counts_as_reached, success_of
from ..resources.keys import target_of
from .access import Access
from .campaign import Campaign, lessons

_SLOW_MS, _SLOW_FACTOR = 1000.0, 20
_MOST_HANGS = 2  # each may hold one of the server's threads for good


class Fuzzer:
    def __init__(self, context: RunContext, end: float, budget: float) -> None:
        self.context, self.dispatcher = context, context.dispatcher
        self.tally = Tally()
        self.origins: dict[str, Counter[str]] = defaultdict(Counter)
        self.campaigns: dict[str, Campaign] = {}
        self.access = Access(context, budget)
        self.fuzzed: set[str] = set()  # endpoints that got more than their plain request
        self._end, self._budget = end, budget
        self._left = context.options.load.requests or math.inf
        self._queue: list[tuple[float, int, Campaign]] = []
        self._order = count()
        self._taught: set[str] = set()
        self._shown = self._answered_since = self._stalled_until = 0.0

    async def send(self, draft: Draft, anonymous: bool = False) -> tuple[Attempt, Resource | None]:
        """Sends one measured request. The caller judges it."""
        if self._left < 1:
            raise HaltError
        self._left -= 1
        try:
            attempt, made = await self.dispatcher.send(draft, anonymous=anonymous)
        except UnsentError:
            self._left += 1
            raise
        endpoint, exchange, case = draft.node.endpoint, attempt.exchange, draft.case
        success = success_of(draft.node, self.dispatcher.reached).holds(exchange)
        self.tally.record(endpoint, case.tier, exchange, success=success)
        self.access.note(exchange)
        self.origins[endpoint][case.origin] += 1
        if exchange.failure is not Failure.TIMEOUT:
            self._answered_since = max(self._answered_since, exchange.sent)
        if rules := self.context.rules.for_endpoint(endpoint):
            inputs = attempt.binding.inputs
            rules.check(exchange, case.tier, {**inputs.query, **inputs.path}, self.tally.rules)
            self.context.note_rule_failures(attempt)
        self._show()
        return attempt, made

    @property
    def sent_all(self) -> bool:
        """Whether --requests ended it."""
        return self._left < 1

    def _show(self) -> None:
        now = time.monotonic()
        if now - self._shown > 0.5:
            self._shown, share = now, min(1.0, 1 - (self._end - now) / self._budget)
            reached = sum(
                node.endpoint in self.dispatcher.reached for node in self.context.scope.tested
            )
            detail = f"{reached} of {len(self.context.scope.tested)} operations reached"
            self.context.watcher.progress(
                Progress("fuzz", share, detail, progress_rows(self.tally))
            )

    async def run(self) -> None:
        for node in self.context.scope.tested:
            base = self.context.dispatcher.closest_draft(node.endpoint)
            if base and node.endpoint in self.dispatcher.settings:  # sent once, and never fuzzed
                with self.dispatcher.one_step():
                    self.context.judge((await self.send(base))[0])
                    self.fuzzed.add(node.endpoint)
            elif base:
                self._start(base)
        async with anyio.create_task_group() as group:
            for _ in range(self.dispatcher.parallel):
                group.start_soon(self._worker)

    def _start(self, base: Draft) -> None:
        context, endpoint = self.context, base.node.endpoint
        proposals = context.proposals.get(endpoint, ())
        campaign = Campaign(
            self.dispatcher, base, proposals, context.seed, context.options.weight(endpoint)
        )
        campaign.spent = self._queue[0][0] if self._queue else 0.0
        self.campaigns[endpoint] = campaign
        heapq.heappush(self._queue, (campaign.spent, next(self._order), campaign))

    async def _worker(self) -> None:
        with contextlib.suppress(HaltError):
            while self._queue and not self.context.client.halted:
                _, _, campaign = heapq.heappop(self._queue)
                began = time.monotonic()
                with self.dispatcher.one_step():
                    await self._turn(campaign)
                endpoint = campaign.endpoint
                if campaign.turns > 1:
                    self.fuzzed.add(endpoint)
                crashed = self.context.collector.has(endpoint, "server_error")
                reached = endpoint in self.dispatcher.working
                campaign.charge(time.monotonic() - began, reached=reached, crashed=crashed)
                goes_on = endpoint in self.dispatcher.allowed and campaign.hangs < _MOST_HANGS
                if self.campaigns[endpoint] is campaign and goes_on:
                    turn = 0.0 if campaign.urgent else campaign.spent
                    heapq.heappush(self._queue, (turn, next(self._order), campaign))
                await anyio.lowlevel.checkpoint()

    async def _turn(self, campaign: Campaign) -> None:
        draft = campaign.next()
        if draft is None:
            return
        try:
            attempt, made = await self.send(draft)
        except UnsentError:
            attempt, made = await self.send(self._disarmed(draft))
        usual = campaign.usual_ms
        campaign.learn(attempt)
        if attempt.exchange.failure is Failure.TIMEOUT:
            self._hung(campaign, attempt)
            return
        self.context.judge(attempt)
        await self.access.check(attempt)
        if counts_as_reached(attempt) and campaign.endpoint not in self.dispatcher.working:
            await self._reached_late(attempt)
        elif attempt.succeeded and draft.node.writes:
            await read_back(self, attempt, made or target_of(attempt), delete=made is not None)
        if attempt.exchange.latency_ms > max(_SLOW_MS, _SLOW_FACTOR * usual) and usual:
            await self._slow(campaign, attempt)
        for candidate in self.context.collector.unexamined(campaign.endpoint):
            await confirm(self.dispatcher, candidate, self.dispatcher.parallel)
            self._teach(candidate)

    def _disarmed(self, draft: Draft) -> Draft:
        """An odd value in an ID is still worth sending, once no real key can be read from it."""
        spot, why = draft.case.changed, draft.case.why
        value = draft.inputs.get(spot) if spot else None
        if type(value) is int and abs(value) >= 2**31:
            return draft.changing(spot, value + (FAR_NUMBER if value > 0 else -FAR_NUMBER), why)
        if not isinstance(value, str) or not value:
            raise UnsentError
        if self.dispatcher.drafter.guard.takes_numbers(draft.node, draft.inputs, spot):
            return draft.changing(spot, f"{FAR_NUMBER}{value}", why)
        return draft.changing(spot, self.dispatcher.inventory.serials.token() + value, why)

    async def _reached_late(self, attempt: Attempt) -> None:
        """A mutation got through where the search had not. What needs it is tried again."""
        draft, cases = attempt.draft, self.dispatcher.drafter.cases(attempt.draft.node)
        if cases.violation(attempt.binding.inputs) or len(repr(draft.inputs)) > 4000:
            return
        case = replace(draft.case, changed=(), origin="learned", why="a valid request")
        self.dispatcher.reached.setdefault(case.endpoint, attempt)
        await self.context.explorer.verifier.verify_success(
            replace(attempt, draft=replace(draft, case=case))
        )
        if case.endpoint in self.dispatcher.working:
            self._start(self.dispatcher.working[case.endpoint])

    def _hung(self, campaign: Campaign, attempt: Attempt) -> None:
        """When the whole server stalls, only the first request to time out is blamed."""
        exchange = attempt.exchange
        others_answered = self._answered_since > exchange.sent + 0.2
        if others_answered or exchange.sent > self._stalled_until:
            self.context.judge(attempt)
            campaign.hangs += 1
            campaign.muted.add(attempt.draft.case.changed or ("",))
        if not others_answered:
            self._stalled_until = max(self._stalled_until, exchange.done)

    async def _slow(self, campaign: Campaign, attempt: Attempt) -> None:
        """It counts only if the plain request is quick and this one is slow again."""
        draft = attempt.draft
        if draft.case.changed:
            campaign.muted.add(draft.case.changed)
        if self.context.collector.has(campaign.endpoint, "slow_input") or draft is campaign.base:
            return
        plain, _ = await self.dispatcher.send(campaign.base)
        floor = max(_SLOW_MS, _SLOW_FACTOR * plain.exchange.latency_ms)
        if attempt.exchange.latency_ms > floor:
            again, _ = await self.dispatcher.send(draft)
            if again.exchange.latency_ms > floor:
                took, usual = again.exchange.latency_ms, plain.exchange.latency_ms
                title = f"took {took:,.0f} ms, against {usual:,.0f} ms for a plain request"
                symptom = Symptom(
                    "slow_input", title, cause=explain(draft, campaign.base, "is slow")
                )
                self.context.collector.add(Candidate(symptom, again, history(again)))

    def _teach(self, candidate: Candidate) -> None:
        base, draft = self.campaigns[candidate.endpoint].base, candidate.attempt.draft
        lesson = explain(draft, base)
        if (
            candidate.symptom.kind == "timeout"
            or candidate.cause
            or not lesson
            or lesson in self._taught
        ):
            return
        self._taught.add(lesson)
        for pupil in self.campaigns.values():
            if pupil.endpoint != candidate.endpoint and pupil.endpoint in self.dispatcher.working:
                pupil.urgent.extend(lessons(candidate, base, pupil))
        self._queue[:] = [(0.0 if c.urgent else turn, n, c) for turn, n, c in self._queue]
        heapq.heapify(self._queue)
