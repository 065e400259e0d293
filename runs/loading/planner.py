"""Turns drafts into the engine's plan: steady IDs are encoded in, and new ones go through pools."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...core.capture import Capture, Source
from ...core.case import Spot
from ...core.operation import Json
from ...core.plan import EndpointPlan, Plan, Pool, Step
from ...core.samples import Sample
from ...fuzzer.graph import Effect, Node
from ...fuzzer.graph.words import plain
from ...fuzzer.wire import template
from ..context import RunContext
from ..ledger.serials import FAR_NUMBER, is_wide, unguessable
from ..resources.draft import Attempt, Binding, Draft, Resource, UnsentError, success_of
from ..resources.keys import is_name, new_key_spot, target_spot
from ..resources.undo import Undoing, as_sent, table_name

_ANY_2XX = frozenset(range(200, 300))
_MOST_STOCK = 100
_PARAMS = (("path",), ("query",))


class Planner:
    def __init__(self, context: RunContext) -> None:
        self.context = context
        self.dispatcher = context.dispatcher
        self.pools: dict[str, Pool] = {}
        self.planned: dict[str, list[tuple[Draft, Binding, dict[Spot, str]]]] = {}
        self.tables: dict[str, str] = {}  # for each create, the ledger's name for its rows
        self.uncollected: set[str] = set()  # creates whose keys no pool takes
        self._stocked: dict[str, Undoing] = {}  # pools that only set-up can fill

    async def plan(self, chosen: Mapping[str, Sequence[Draft]]) -> Plan:
        context, endpoints = self.context, []
        self.dispatcher.undo.refresh()
        for node in (node for node in context.scope.tested if node.endpoint in chosen):
            steps, planned = [], self.planned.setdefault(node.endpoint, [])
            for draft in chosen[node.endpoint]:
                with self.dispatcher.one_step():
                    binding = (await self.dispatcher.prepare(draft)).binding
                    step, slots = await self._step(draft, binding)
                    named = {str(s[1]): n for s, n in slots.items() if s[:-1] in _PARAMS}
                    steps.append(replace(step, param_slots=named))
                    planned.append((draft, binding, slots))
            if steps:
                endpoints.append(self._endpoint(node, tuple(steps)))
        return Plan(
            context.connection.current_target,
            tuple(endpoints),
            context.options.load,
            dict(sorted(self.pools.items(), key=lambda pool: context.graph.depth(pool[0]))),
            tuple(context.rule_data),
            context.seed,
            self.dispatcher.serials.first_unused,
        )

    def _endpoint(self, node: Node, steps: tuple[Step, ...]) -> EndpointPlan:
        context, limits = self.context, self.context.options.limits(node.endpoint)
        contract = context.collector.oracle.contract(node.operation)
        return EndpointPlan(
            node.endpoint,
            steps,
            replace(contract, success=success_of(node, self.dispatcher.known.reached)),
            context.options.weight(node.endpoint),
            limits.p95_ms,
            limits.error_rate,
            # Where no request is known to work, a refusal says nothing about the server.
            limits.min_success if node.endpoint in self.dispatcher.known.working else 0.0,
        )

    async def _step(
        self, draft: Draft, binding: Binding, into: Undoing | None = None
    ) -> tuple[Step, dict[Spot, str]]:
        """`into` says which pool a create feeds, where that is not its DELETE's."""
        node, inputs = draft.node, binding.inputs
        rewrites = node.chooses_key and ("path", node.keys[-1]) in binding.picks
        creates = into is not None or (node.makes is not None and not rewrites)
        undo = (into or self.dispatcher.undo.undoing(node)) if creates else None
        undo = undo if undo and undo.in_answer else None
        uniques = {s: u for s, u in draft.uniques.items() if self._may_vary(draft, binding, s)}
        table = table_name(self.dispatcher.proofs.would_make(draft, binding)) if creates else ""
        if creates:
            self.tables.setdefault(node.endpoint, table)
        if creates and undo is None:
            self.uncollected.add(node.endpoint)
            if node.chooses_key:  # it could not be deleted, so one is written again and again
                uniques = {}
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
            step = replace(step, capture=self._capture(undo, binding, slots, table))
        return step, slots

    def _may_vary(self, draft: Draft, binding: Binding, spot: Spot) -> bool:
        """The guard has seen one value. A short series would come round to an existing row's."""
        guard, node = self.dispatcher.guard, draft.node
        if is_wide(draft.uniques[spot]) or not guard.enabled:
            return True
        cleared = guard.evidence.inserts.get(node.endpoint, ())
        if spot[0] == "body" and any(plain(str(spot[-1])) in fields for fields in cleared):
            return True  # the server refuses a duplicate, or makes another row
        names_a_row = guard.references.is_id(node, binding.inputs, spot) or spot in binding.absent
        may_be_held = not binding.existing.complete or binding.existing.count > 0
        return not names_a_row and not (node.makes and may_be_held)

    async def _consuming(
        self, step: Step, draft: Draft, binding: Binding, slots: dict[Spot, str]
    ) -> tuple[Step, dict[Spot, str]] | None:
        """The step with a new resource for each request, if the run can make one."""
        node, pick = draft.node, binding.picks.get(target_spot(draft.node, draft.refs))
        base = self.dispatcher.known.working.get(node.endpoint)
        if not pick or not pick.resource.own or not base or not (node.subject or draft.one_shot):
            return None
        maker = pick.resource.source.draft.node
        undoing, deletes = self.dispatcher.undo.undoing, node.effect is Effect.DELETE
        deleting = undoing(maker, base if deletes else None)
        undo = deleting or undoing(maker, base)
        if undo is None or maker.endpoint not in self.dispatcher.known.creating:
            if deletes and node.subject and not unguessable(self.dispatcher.serials, pick.value):
                raise UnsentError("its key could be another row's after the first DELETE")
            return None
        rows = self.dispatcher.binder.aim(undo.taker, pick.resource).inputs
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
        slotted = template(node.operation, binding.inputs, slots)
        step = replace(step, template=slotted, consumes=pool)
        if node.effect is not Effect.DELETE and deleting:  # used up, but still to be deleted
            self._open(deleting)
            kept = {name: Source("slot", value=name) for name in deleting.slots.values()}
            old = taken.get(target_spot(node, draft.refs))
            if old and is_name(pick) and (new := new_key_spot(draft)):
                kept[old] = as_sent(new, binding.inputs, slots)
            step = replace(step, capture=Capture(deleting.taker.node.endpoint, kept, _ANY_2XX))
        return step, slots

    def _open(self, undo: Undoing) -> None:
        name = undo.taker.node.endpoint
        if undo.taker.node.effect is Effect.DELETE and name not in self.pools:
            table = self.dispatcher.undo.open_pool(name, undo, deletes=True)
            self.pools[name] = Pool(delete=undo.template(), journaled=not table.secret_keys)

    async def _supply(self, name: str, undo: Undoing, *, deletes: bool) -> None:
        if name in self._stocked or (name in self.pools and self.pools[name].supply):
            return
        supply = None
        if undo.in_answer:
            draft = self.dispatcher.known.creating[undo.maker.endpoint]
            binding = (await self.dispatcher.prepare(draft)).binding
            supply, _ = await self._step(draft, binding, into=undo)
            assert supply.capture is not None
            supply = replace(supply, capture=replace(supply.capture, pool=name))
        else:
            self._stocked[name] = undo
        table = self.dispatcher.undo.open_pool(name, undo, deletes=deletes)
        delete = undo.template() if deletes else None
        self.pools[name] = Pool(supply, delete, self._missing(undo), (), not table.secret_keys)

    def _missing(self, undo: Undoing) -> dict[str, Json]:
        """A row that does not exist, for when the supply fails."""
        dispatcher, inputs = self.dispatcher, undo.aimed.inputs
        own = [spot for spot, pick in undo.aimed.picks.items() if pick.resource is undo.sample]
        for spot in own:
            serial = dispatcher.serials.next()
            inputs = dispatcher.drafter.with_missing_key(undo.taker.node, inputs, spot, serial)
        try:
            picks = {spot: pick for spot, pick in undo.aimed.picks.items() if spot not in own}
            dispatcher.drafter.check(undo.taker, replace(undo.aimed, inputs=inputs, picks=picks))
            usable = dispatcher.guard.enabled
        except UnsentError:
            usable = False
        return {
            slot: inputs.get(spot) if usable or spot not in own else FAR_NUMBER
            for spot, slot in undo.slots.items()
        }

    async def stock(self, plan: Plan) -> tuple[Plan, list[Resource]]:
        """Fills the pools whose keys only a list shows. Returns the resources that went in."""
        pools, made = dict(plan.pools), []
        share = (plan.load.requests or 10**9) // max(1, len(plan.endpoints))
        consumed = {step.consumes for endpoint in plan.endpoints for step in endpoint.steps}
        for name, undo in self._stocked.items():
            if name not in consumed:
                continue
            rows = []
            for _ in range(min(share + 1, _MOST_STOCK)):
                resource = await self.dispatcher.make(undo.sample.kind)
                if resource is None:
                    break
                inputs = self.dispatcher.binder.aim(undo.taker, resource).inputs
                rows.append({slot: inputs.get(spot) for spot, slot in undo.slots.items()})
                made.append(resource)
            pools[name] = replace(pools[name], stock=tuple(rows))
        return replace(plan, pools=pools), made

    def _capture(
        self, undo: Undoing, binding: Binding, slots: Mapping[Spot, str], table: str
    ) -> Capture:
        known = binding.existing.spelled_keys
        if undo.statuses != {201}:  # it may answer with a row that other requests rely on
            own = self.dispatcher.inventory.own
            known |= {row.key for row in own if row.entry and row.entry.table == table}
        picks = undo.aimed.picks.items()
        new = [undo.slots[s] for s, pick in picks if pick.resource is undo.sample and pick.proved]
        sources, foreign = undo.sources(binding.inputs, slots), dict.fromkeys(new[-1:], known)
        return Capture(undo.taker.node.endpoint, sources, undo.statuses, foreign, table)

    def attempt(self, sample: Sample) -> Attempt:
        """A sample of the timed phase, with the draft that it came from."""
        draft, binding, slots = self.planned[sample.endpoint][sample.step]
        inputs = binding.inputs
        for spot, name in slots.items():
            inputs = inputs.with_value(spot, sample.values.get(name, inputs.get(spot)))
        return Attempt(draft, replace(binding, inputs=inputs), sample.exchange)
