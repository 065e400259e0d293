"""Gathers the steps of each endpoint and user into a plan, and traces samples back to them."""

import contextlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...core.case import Spot
from ...core.exchange import is_error
from ...core.feed import Feed
from ...core.plan import EndpointPlan, JourneyPlan, Plan, Step
from ...core.samples import Sample
from ...fuzzer.graph import Node
from ...target.identity import Identity
from ..context import RunContext
from ..ledger.nonces import is_nonce
from ..resources.draft import (
    Attempt,
    Binding,
    Draft,
    UnsentError,
    counts_as_reached,
    success_of,
)
from ..resources.keys import used_by
from .existing import MOST_ROWS
from .feed_checks import guard_rows, in_journeys
from .spread import Spread, Variety
from .steps import Steps

_PARAMS = (("path",), ("query",))


@dataclass(frozen=True)
class Planned:
    """What a step was made from."""

    draft: Draft
    binding: Binding
    slots: Mapping[Spot, str]
    actor: Identity
    literal: frozenset[Spot]  # slots whose values name no row of the run's own


class Planner:
    """It plans for the user as whom the task is acting."""

    def __init__(self, context: RunContext) -> None:
        self.context = context
        self.dispatcher = context.dispatcher
        self.spread = Spread(context)
        self.planned: dict[str, list[Planned]] = {}
        self.steps = Steps(context.dispatcher)
        self.stood_in_for: dict[str, list[str]] = defaultdict(list)  # users, by what they cannot do
        self._main: dict[str, dict[int, Step]] = {}  # by endpoint, then by the draft's id
        self._others: dict[str, dict[str, tuple[Step, ...]]] = defaultdict(dict)
        self._feeds: dict[str, Feed] = {}

    async def add(self, drafts: Sequence[Draft]) -> None:
        """The main user's steps for one endpoint."""
        endpoint = drafts[0].node.endpoint
        self.planned.setdefault(endpoint, [])
        for draft in drafts:
            with self.dispatcher.one_step():
                binding = (await self.dispatcher.prepare(draft)).binding
                await guard_rows(self.dispatcher, draft, binding)
                step = await self._measured(draft, binding)
                self._main.setdefault(endpoint, {})[id(draft)] = step

    async def add_as(
        self, user: Identity, drafts: Sequence[Draft], share: float, users: int
    ) -> None:
        """The same steps for another user, if they work for them and on rows of their own."""
        dispatcher, endpoint = self.dispatcher, drafts[0].node.endpoint
        drafts = [draft for draft in drafts if id(draft) in self._main.get(endpoint, ())]
        base = dispatcher.known.working.get(endpoint)
        if not drafts or not base or endpoint in dispatcher.client.stand_ins:
            return
        with contextlib.suppress(UnsentError):
            if await self._works_for(user, replace(base, resources={})):
                await self.spread.find(drafts, share, users)
                steps = []
                for draft in drafts:
                    binding = (await dispatcher.prepare(draft)).binding
                    await guard_rows(dispatcher, draft, binding)
                    steps.append(await self._measured(draft, binding))
                self._others[endpoint][user.name] = tuple(steps)
                return
        self.stood_in_for[endpoint].append(user.label)

    async def _works_for(self, user: Identity, draft: Draft) -> bool:
        """What set-up has learned of a write with no row holds for the main user's data alone."""
        aimed, node = await self.dispatcher.prepare(draft), draft.node
        row = used_by(draft, aimed.binding)
        if node.writes and not node.makes and (row is None or row.user != user.name):
            return False
        attempt, _ = await self.dispatcher.deliver(aimed, user)
        return counts_as_reached(attempt) or is_error(attempt.exchange.outcome)

    def plan(self, journeys: tuple[JourneyPlan, ...], users: Sequence[Identity]) -> Plan:
        context = self.context
        tested = (node for node in context.scope.tested if node.endpoint in self.planned)
        return Plan(
            context.connection.current_target,
            tuple(self._endpoint(it) for it in tested if journeys or it.endpoint in self._main),
            in_journeys(context.options),
            self.steps.parents_first,
            tuple(context.rule_data),
            context.seed,
            self.dispatcher.serials.first_unused,
            feeds=self._feeds | self.dispatcher.drafter.feeding.feeds(),
            users=tuple(user.name for user in users),
            journeys=journeys,
            least_rps=context.options.least_rps,
        )

    def _endpoint(self, node: Node) -> EndpointPlan:
        context, limits = self.context, self.context.options.limits(node.endpoint)
        contract = context.collector.oracle.contract(node.operation)
        return EndpointPlan(
            node.endpoint,
            tuple(self._main.get(node.endpoint, {}).values()),
            replace(contract, success=success_of(node, self.dispatcher.known.reached)),
            context.options.weight(node.endpoint),
            limits.p95_ms,
            limits.error_rate,
            # Where no request is known to work, a refusal says nothing about the server.
            limits.min_success if node.endpoint in self.dispatcher.known.working else 0.0,
            thresholds=limits.others,
            others=self._others.get(node.endpoint, {}),
        )

    async def _measured(self, draft: Draft, binding: Binding) -> Step:
        varieties = self.spread.of(draft, binding)
        self._feeds |= {it.name: it.feed for it in varieties}
        varied = {spot: slot for it in varieties for spot, slot in it.slots.items()}
        step, slots = await self.steps.repeatable(draft, binding, varied)
        step = replace(step, feeds=(*step.feeds, *(it.name for it in varieties)))
        literal = {spot for it in varieties if not it.is_own for spot in it.slots}
        return self._noted(step, draft, binding, slots, literal)

    async def existing_keys(self, read: Draft) -> Variety | None:
        await self.spread.find([read], MOST_ROWS, len(self.dispatcher.client.users))
        found = self.spread.of(read, Binding(read.inputs))[:1]
        self._feeds |= {it.name: it.feed for it in found}
        return next(iter(found), None)

    async def in_journey(
        self, attempt: Attempt, step: Step, slots: Mapping[Spot, str], literal: set[Spot]
    ) -> Step:
        """Its samples are examined as set-up's request is: on a row that is in the right state."""
        draft, binding = replace(attempt.draft, resources={}, allow_deleted=False), attempt.binding
        base = self.dispatcher.known.working.get(draft.node.endpoint)
        if base and not attempt.guest and not self.dispatcher.drafter.feeding.draws_once(draft):
            draft = replace(draft, state=base.state)
            with contextlib.suppress(UnsentError):
                binding = (await self.dispatcher.prepare(draft)).binding
        return self._noted(step, draft, binding, slots, literal)

    def _noted(
        self,
        step: Step,
        draft: Draft,
        binding: Binding,
        slots: Mapping[Spot, str],
        literal: set[Spot],
    ) -> Step:
        node, inputs = draft.node, binding.inputs
        planned = self.planned.setdefault(node.endpoint, [])
        actor = self.dispatcher.client.actor_for(node.endpoint)
        planned.append(Planned(draft, binding, slots, actor, frozenset({*literal, *draft.fed})))
        # A row is known by its path, a search by its query, and a new row by its own values.
        by_path = bool(inputs.path) and not node.makes
        keys = [s for s in slots if (s[0] == "path" or not by_path) and not is_nonce(s)]
        return replace(
            step,
            param_slots={
                str(spot[1]): name for spot, name in slots.items() if spot[:-1] in _PARAMS
            },
            keys=tuple(dict.fromkeys(slots[spot] for spot in keys if spot not in draft.tokens)),
            fixed_key=repr(inputs.path if by_path else (inputs.query, inputs.body)),
            is_by_path=by_path,
            index=len(planned) - 1,
        )

    def attempt(self, sample: Sample) -> Attempt:
        """A sample of the timed phase, with the draft that it came from."""
        planned = self.planned[sample.endpoint][sample.step]
        draft, binding, literal = planned.draft, planned.binding, planned.literal
        inputs, drafted = binding.inputs, draft.inputs
        for spot, name in planned.slots.items():
            inputs = inputs.with_value(spot, sample.values.get(name, inputs.get(spot)))
        for spot in literal:  # that very value may be to blame, so it is sent again as it was
            drafted = drafted.with_value(spot, inputs.get(spot))
            self.dispatcher.drafter.feeding.note(spot, inputs.get(spot))
        if literal:
            draft = replace(
                draft, case=replace(draft.case, inputs=drafted), fed=dict.fromkeys(literal)
            )
        picks = {spot: pick for spot, pick in binding.picks.items() if spot not in literal}
        binding = replace(
            binding, inputs=inputs, picks=picks, inherited=binding.inherited - literal
        )
        return Attempt(draft, binding, sample.exchange, actor=planned.actor)
