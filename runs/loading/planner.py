"""Turns drafts into the engine's plan: steady IDs are encoded in, and new ones go through pools."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...core.capture import Capture, Source
from ...core.case import Spot
from ...core.plan import EndpointPlan, Plan, Pool, Step
from ...core.samples import Sample
from ...fuzzer.graph import Effect
from ...fuzzer.wire import template
from ..reach.draft import Attempt, Binding, Draft
from ..reach.keys import is_name, new_key_spot, primary_key, target_spot
from ..reach.plausibility import implausible
from ..reach.undo import Undoing, as_sent, undoing
from ..session import Session
from ..verdicts import limits
from .choice import weight

_ANY_2XX = frozenset(range(200, 300))
_PARAMS = (("path",), ("query",))


class Planner:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.agent = session.agent
        self.pools: dict[str, Pool] = {}
        self.planned: dict[str, list[tuple[Draft, Binding, dict[Spot, str]]]] = {}
        self.uncollected: set[str] = set()  # creates that nothing will delete

    async def plan(self, chosen: Mapping[str, Sequence[Draft]]) -> Plan:
        session, endpoints = self.session, []
        for node in (node for node in session.scope.tested if node.endpoint in chosen):
            steps, planned = [], self.planned.setdefault(node.endpoint, [])
            for draft in chosen[node.endpoint]:
                with self.agent.one_step():
                    binding, _ = await self.agent.prepare(draft)
                    step, slots = await self._step(draft, binding)
                    named = {str(s[1]): n for s, n in slots.items() if s[:-1] in _PARAMS}
                    steps.append(replace(step, param_slots=named))
                    planned.append((draft, binding, slots))
            if steps:
                contract = session.oracle.contract(node.operation)
                shares = (weight(session, node.endpoint), *limits(session, node.endpoint))
                endpoints.append(EndpointPlan(node.endpoint, tuple(steps), contract, *shares))
        return Plan(
            session.connection.current_target,
            tuple(endpoints),
            session.options.load,
            dict(sorted(self.pools.items(), key=lambda pool: session.graph.depth(pool[0]))),
            tuple(session.rule_data),
            session.seed,
            self.agent.world.serials.first_timed,
        )

    async def _step(
        self, draft: Draft, binding: Binding, into: Undoing | None = None
    ) -> tuple[Step, dict[Spot, str]]:
        """`into` says which pool a create feeds, where that is not its DELETE's."""
        node, inputs = draft.node, binding.inputs
        rewrites = node.chooses_key and ("path", node.keys[-1]) in binding.picks
        creates = into is not None or (node.makes is not None and not rewrites)
        undo = (into or undoing(self.agent, node)) if creates else None
        uniques = dict(draft.uniques)
        if creates and undo is None and node.endpoint in self.agent.creating:
            if node.chooses_key:  # it could not be deleted, so one is written again and again
                uniques = {}
            else:
                self.uncollected.add(node.endpoint)
        slots = {spot: f"unique{index}" for index, spot in enumerate(uniques)}
        step = Step(
            template(node.operation, inputs, slots),
            draft.case.tier,
            {slots[spot]: unique for spot, unique in uniques.items()},
            params={**inputs.query, **inputs.path},
        )
        uses_up = into is None and (node.effect is Effect.DELETE or draft.one_shot)
        if uses_up and (consuming := await self._consuming(step, draft, binding, slots)):
            return consuming
        if undo:
            self._open(undo)
            step = replace(step, capture=self._capture(undo, undo.sources(inputs, slots)))
        return step, slots

    async def _consuming(
        self, step: Step, draft: Draft, binding: Binding, slots: dict[Spot, str]
    ) -> tuple[Step, dict[Spot, str]] | None:
        """The step with a new resource for each request, if the run can make one."""
        node, pick = draft.node, binding.picks.get(target_spot(draft.node, draft.refs))
        base = self.agent.working.get(node.endpoint)
        if not pick or not pick.resource.own or not base or not (node.subject or draft.one_shot):
            return None
        maker = pick.resource.source.draft.node
        deleting = undoing(self.agent, maker, base if node.effect is Effect.DELETE else None)
        undo = deleting or undoing(self.agent, maker, base)
        if undo is None or maker.endpoint not in self.agent.creating:
            return None
        rows = self.agent.binder.aim(undo.taker, pick.resource).inputs
        by_value = {str(rows.get(spot)): name for spot, name in undo.slots.items()}
        taken = {
            spot: by_value[str(binding.inputs.get(spot))]
            for spot, other in binding.picks.items()
            if other.resource is pick.resource and str(binding.inputs.get(spot)) in by_value
        }
        if not taken:
            return None
        pool = node.endpoint
        await self._supply(pool, undo, deletes=deleting is not None)
        slots = {**slots, **taken}
        step = replace(
            step, template=template(node.operation, binding.inputs, slots), consumes=pool
        )
        if node.effect is not Effect.DELETE and deleting:  # used up, but still to be deleted
            self._open(deleting)
            kept = {name: Source("slot", value=name) for name in deleting.slots.values()}
            old = taken.get(target_spot(node, draft.refs))
            if old and is_name(pick) and (new := new_key_spot(draft)):
                kept[old] = as_sent(new, binding.inputs, slots)
            step = replace(step, capture=Capture(deleting.taker.node.endpoint, kept, _ANY_2XX))
        return step, slots

    def _open(self, undo: Undoing) -> None:
        if undo.taker.node.effect is Effect.DELETE:
            self.pools.setdefault(undo.taker.node.endpoint, Pool(delete=undo.template()))

    async def _supply(self, name: str, undo: Undoing, *, deletes: bool) -> None:
        if name in self.pools and self.pools[name].supply:
            return
        draft = self.agent.creating[undo.maker.endpoint]
        binding, _ = await self.agent.prepare(draft)
        supply, _ = await self._step(draft, binding, into=undo)
        assert supply.capture is not None
        cases, missing = self.agent.drafter.cases(undo.taker.node), {}
        for spot, slot in undo.slots.items():
            pick, unique = undo.aimed.picks.get(spot), cases.unique(undo.aimed.inputs, spot)
            far = unique and pick and pick.resource is undo.sample
            serial = self.agent.world.serials.next(name)
            value = unique.value(serial) if unique and far else undo.aimed.inputs.get(spot)
            own = not pick or pick.resource is not undo.sample
            missing[slot] = (
                value if own or implausible(self.agent.world.serials, value) else 2**31 - 2
            )
        supply = replace(supply, capture=replace(supply.capture, pool=name))
        self.pools[name] = Pool(supply, undo.template() if deletes else None, missing)

    def _capture(self, undo: Undoing, sources: Mapping[str, Source]) -> Capture:
        world, kind = self.agent.world, undo.sample.kind
        steady = {primary_key(resource.fields) for resource in world.own if resource.kind == kind}
        known = frozenset(steady | (set() if undo.maker.path_needs else world.foreign[kind]))
        new = [
            undo.slots[s] for s, pick in undo.aimed.picks.items() if pick.resource is undo.sample
        ]
        # A 201 proves that a row is new, even where the server has reused an ID. A key in the
        # path has been through the guard.
        proved = undo.statuses == {201} or undo.maker.chooses_key
        foreign = {} if proved else dict.fromkeys(new[-1:], known)
        return Capture(undo.taker.node.endpoint, sources, undo.statuses, foreign)

    def attempt(self, sample: Sample) -> Attempt:
        """A sample of the timed phase, with the draft that it came from."""
        draft, binding, slots = self.planned[sample.endpoint][sample.step]
        inputs = binding.inputs
        for spot, name in slots.items():
            inputs = inputs.with_value(spot, sample.values.get(name, inputs.get(spot)))
        return Attempt(draft, replace(binding, inputs=inputs), sample.exchange)
