"""Turns a draft into the engine's step: steady IDs are encoded in, new ones go through pools."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Literal

from ...core.capture import Capture, Source
from ...core.case import Spot
from ...core.ledger import Table
from ...core.operation import Json
from ...core.plan import Plan, Pool, Step
from ...fuzzer.graph import Effect
from ...fuzzer.graph.words import plain
from ...fuzzer.wire import template
from ...target.client import Client
from ...target.identity import Identity
from ..ledger.nonces import is_nonce
from ..ledger.serials import FAR_NUMBER, is_wide, unguessable
from ..resources.dispatcher import Dispatcher
from ..resources.draft import (
    Binding,
    Draft,
    Resource,
    State,
    UnsentError,
)
from ..resources.keys import is_name, new_key_spot, used_by, used_spot
from ..resources.tasks import SLOT
from ..resources.undo import Undoing, as_sent, table_name
from .chains import Chain
from .feed_checks import guard_rows

_ANY_2XX = frozenset(range(200, 300))
_ANY_SUCCESS = frozenset(range(200, 304))
_MOST_STOCK = 100
_NEAR = 10_000  # two keys this close together come from a sequence


class Steps:
    """It works for the user as whom the task is acting."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        self.pools: dict[str, Pool] = {}
        self.tables: dict[str, str] = {}  # for each create, the ledger's name for its rows
        self._depths: dict[str, int] = {}  # by pool
        # Pools that only set-up can fill: a key that only a list shows, or a state that takes time.
        self._stocked: dict[str, tuple[Undoing, State | None, Identity | None]] = {}

    @property
    def parents_first(self) -> dict[str, Pool]:
        return dict(sorted(self.pools.items(), key=lambda pool: self._depths[pool[0]]))

    def _pool(self, endpoint: str) -> str:
        """Each user has rows of their own."""
        guest = self.dispatcher.client.acting_as
        name = f"{endpoint} as {guest.name}" if guest else endpoint
        self._depths[name] = self.dispatcher.graph.depth(endpoint)
        return name

    def _open_table(self, name: str, undo: Undoing, *, deletes: bool) -> Table:
        guest = self.dispatcher.client.acting_as
        return self.dispatcher.undo.open_pool(
            name, undo, deletes=deletes, user=guest.name if guest else None
        )

    async def repeatable(
        self, draft: Draft, binding: Binding, varied: Mapping[Spot, str]
    ) -> tuple[Step, dict[Spot, str]]:
        """A request that uses its resource up gets a new one each time. So that no two writes
        race for an edit token, each of those has one to itself while it is in flight."""
        node, row = draft.node, used_by(draft, binding)
        deletes = node.effect is Effect.DELETE
        if row is None or not (deletes or draft.one_shot or draft.tokens):
            return self.single(draft, binding, varied)
        if (pooled := await self._pooled(draft, binding, row)) is not None:
            return pooled
        chain, supply = Chain(self._unmeasured), self.dispatcher.supply
        if not row.source.draft.node.writes and not supply.takes_time(row):
            chain.make(row)  # it comes with a new parent
        elif node.subject and deletes and not unguessable(self.dispatcher.serials, row.key):
            raise UnsentError("its key could be another row's after the first DELETE")
        step, slots = self.single(draft, binding, chain.slots_of(draft, binding))
        return chain.before(step), slots

    def single(
        self, draft: Draft, binding: Binding, given: Mapping[Spot, str], into: Undoing | None = None
    ) -> tuple[Step, dict[Spot, str]]:
        """`into` says which pool a create feeds, where that is not its DELETE's."""
        node, inputs = draft.node, binding.inputs
        rewrites = node.chooses_key and ("path", node.keys[-1]) in binding.picks
        creates = into is not None or (node.makes is not None and not rewrites)
        undo = (into or self.dispatcher.undo.undoing(node)) if creates else None
        table = table_name(self.dispatcher.proofs.would_make(draft, binding)) if creates else ""
        capture = self._task_capture(undo, table) if undo and not undo.in_answer else None
        undo = undo if undo and undo.in_answer else None
        uniques = {s: u for s, u in draft.uniques.items() if self._may_vary(draft, binding, s)}
        if creates:
            self.tables.setdefault(self._pool(node.endpoint), table)
        if creates and not (undo or capture):
            # Nothing gives its key, so the engine only counts it.
            capture = Capture("", {"key": Source("constant")}, _ANY_SUCCESS, table=table)
            if node.chooses_key:  # it could not be deleted, so one is written again and again
                uniques = {}
        slots = {spot: f"unique{index}" for index, spot in enumerate(uniques)}
        fresh, slots = (
            {slots[spot]: unique for spot, unique in uniques.items()},
            slots | self._fed_slots(draft) | dict(given),
        )
        if undo:
            self._open(undo)
            capture = self._capture(undo, binding, slots, table, draft.fed)
        request, params = template(node.operation, inputs, slots), {**inputs.query, **inputs.path}
        request = replace(request, user=self.dispatcher.client.actor_for(node.endpoint).name)
        feeds = tuple(dict.fromkeys(column.feed for column in draft.fed.values() if column))
        return Step(request, draft.case.tier, fresh, capture, params=params, feeds=feeds), slots

    def _fed_slots(self, draft: Draft) -> dict[Spot, str]:
        drafter = self.dispatcher.drafter
        return drafter.feeding.slots(draft, drafter.cases(draft.node))

    def _unmeasured(
        self, draft: Draft, binding: Binding, given: Mapping[Spot, str]
    ) -> tuple[Step, dict[Spot, str]]:
        """A step of a chain. What it creates is part of that one request's resource."""
        step, slots = self.single(draft, binding, given)
        return _spent(step), slots

    def _task_capture(self, undo: Undoing, table: str) -> Capture | None:
        """For a create that answers 202: its task, which clean-up follows to the row."""
        name, followed = (
            self._pool(undo.maker.endpoint),
            self.dispatcher.tasks.followed.get(undo.maker.endpoint),
        )
        if followed is None or not self.dispatcher.undo.open_tasks(name, table, followed):
            return None
        self.pools.setdefault(name, Pool())
        return Capture(name, {SLOT: followed.monitor.key}, undo.statuses, table=table)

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

    async def _pooled(
        self, draft: Draft, binding: Binding, row: Resource
    ) -> tuple[Step, dict[Spot, str]] | None:
        """The step with a resource from a pool, if the run can make such."""
        node, dispatcher, maker = draft.node, self.dispatcher, row.source.draft.node
        base, deletes = dispatcher.known.working.get(node.endpoint), node.effect is Effect.DELETE
        if not base or maker.endpoint not in dispatcher.known.creating:
            return None
        if deletes and not (node.subject or draft.one_shot):
            return None
        deleting = dispatcher.undo.undoing(maker, base if deletes else None)
        undo = deleting or dispatcher.undo.undoing(maker, base)
        if undo is None:
            return None
        picks, slots = dispatcher.binder.aim(undo.taker, row).picks, undo.slots.items()
        known = {(picks[s].resource, str(picks[s].value)): name for s, name in slots if s in picks}
        needs = undo.taker.node.path_needs.items()
        places = {need.place: undo.slots["path", name] for name, need in needs}
        chain, pool = Chain(self._unmeasured, known, places), self._pool(node.endpoint)
        stocked = not undo.in_answer or dispatcher.supply.takes_time(row)
        if stocked:
            self._stocked[pool] = undo, draft.state, dispatcher.client.acting_as
        else:
            chain.lead_up(row)
        given = chain.slots_of(draft, binding)
        await self._supply(pool, undo, deletes=deleting is not None)
        step, named = self.single(draft, binding, given)
        step = replace(chain.before(_spent(step)), consumes=pool, leaves=_what_is_left(draft))
        spot = used_spot(draft, binding)
        if (
            not deletes
            and deleting
            and is_name(binding.picks[spot])
            and (new := new_key_spot(draft))
        ):
            self._open(deleting)  # it is to be deleted under its new name
            kept = {name: Source("slot", value=name) for name in deleting.slots.values()}
            kept[given[spot]] = as_sent(new, binding.inputs, named)
            capture = Capture(self._pool(deleting.taker.node.endpoint), kept, _ANY_2XX)
            step = replace(step, capture=capture, leaves="nothing")
        return step, named

    def _open(self, undo: Undoing) -> None:
        name = self._pool(undo.taker.node.endpoint)
        if undo.taker.node.effect is Effect.DELETE and name not in self.pools:
            table = self._open_table(name, undo, deletes=True)
            pool = Pool(journaled=not table.secret_keys)
            self.pools[name] = _deleting(pool, undo, self.dispatcher.client)

    async def _supply(self, name: str, undo: Undoing, *, deletes: bool) -> None:
        if name in self.pools and self.pools[name].supply:
            return
        supply = None
        if name not in self._stocked:
            draft = self.dispatcher.known.creating[undo.maker.endpoint]
            binding, chain = (await self.dispatcher.prepare(draft)).binding, Chain(self._unmeasured)
            await guard_rows(self.dispatcher, draft, binding)
            chain.renew_parent(draft, binding)
            supply, _ = self.single(draft, binding, chain.slots_of(draft, binding), into=undo)
            assert supply.capture is not None
            supply = chain.before(replace(supply, capture=replace(supply.capture, pool=name)))
        table = self._open_table(name, undo, deletes=deletes)
        pool = Pool(supply, None, self._missing(undo), (), not table.secret_keys)
        self.pools[name] = _deleting(pool, undo, self.dispatcher.client) if deletes else pool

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
        """Fills the pools that the engine cannot. Returns the resources that went in."""
        dispatcher, pools = self.dispatcher, dict(plan.pools)
        made: dict[str, list[Resource]] = {name: [] for name in self._stocked}
        share = (plan.load.requests or 10**9) // max(1, len(plan.endpoints))
        consumed = {step.consumes for step in plan.steps}
        failed: set[str] = set()

        async def make(name: str) -> None:
            undo, state, user = self._stocked[name]
            if name not in failed:
                with dispatcher.client.acting(user):
                    row = await dispatcher.supply.make(undo.sample.kind, state=state)
                made[name] += filter(None, [row])
                failed.update([] if row else [name])

        names = [name for name in self._stocked if name in consumed]
        await dispatcher.each(
            names * math.ceil(min(share + 1, _MOST_STOCK) / len(plan.users)), make
        )
        for name in names:
            undo = self._stocked[name][0]
            aimed = (dispatcher.binder.aim(undo.taker, row).inputs for row in made[name])
            rows = ({slot: it.get(spot) for spot, slot in undo.slots.items()} for it in aimed)
            pools[name] = replace(pools[name], stock=tuple(rows))
        return replace(plan, pools=pools), [row for rows in made.values() for row in rows]

    def _capture(
        self,
        undo: Undoing,
        binding: Binding,
        slots: Mapping[Spot, str],
        table: str,
        fed: Collection[Spot],
    ) -> Capture:
        known = binding.existing.spelled_keys
        if undo.statuses == {201} and any(
            s[0] == "path" and s[1] not in undo.maker.keys for s in fed
        ):
            known = frozenset()  # they are those of one parent, and another has other keys free
        if undo.statuses != {201}:  # it may answer with a row that other requests rely on
            own = self.dispatcher.inventory.of_kind[undo.sample.kind]
            known |= {row.key for row in own if row.entry and row.entry.table == table}
        picks = undo.aimed.picks.items()
        new = [undo.slots[s] for s, pick in picks if pick.resource is undo.sample and pick.proved]
        sources, foreign = undo.sources(binding.inputs, slots), dict.fromkeys(new[-1:], known)
        unready = undo.sample.kind in self.dispatcher.supply.passing
        pool = self._pool(undo.taker.node.endpoint)
        capture = Capture(pool, sources, undo.statuses, foreign, table, unready)
        # A user's value may match a row that no list shows, which is then answered with 200 too.
        may_match = undo.statuses != {201} and self.dispatcher.drafter.options.feeds
        return self._answered_alike(capture, undo, new[-1:]) if may_match else capture

    def _answered_alike(self, capture: Capture, undo: Undoing, slots: list[str]) -> Capture:
        source, least = undo.sample.source, self.dispatcher.proofs.proved[undo.maker.endpoint].least
        in_sequence = undo.sample.key.isdecimal() and 0 <= int(undo.sample.key) - least < _NEAR
        counts_all = in_sequence and "{" not in undo.sample.kind
        body, sent = source.exchange.json(), {spot[-1] for spot, _ in source.binding.inputs.walk()}
        fields = body.items() if isinstance(body, dict) else ()
        flags = {name: it for name, it in fields if isinstance(it, bool) and name not in sent}
        return replace(capture, least=dict.fromkeys(slots * counts_all, least), flags=flags)


def _deleting(pool: Pool, undo: Undoing, client: Client) -> Pool:
    uniques = undo.taker.uniques
    slots = {spot: f"nonce{index}" for index, spot in enumerate(filter(is_nonce, uniques))}
    delete = template(undo.taker.node.operation, undo.aimed.inputs, undo.slots | slots)
    usual = client.stand_ins.get(undo.taker.node.endpoint) or client.actor_for(undo.maker.endpoint)
    delete = replace(delete, user=usual.name)
    return replace(pool, delete=delete, nonces={slots[spot]: uniques[spot] for spot in slots})


def _spent(step: Step) -> Step:
    """What it creates is in some state or under some parent, and so of no use to a DELETE."""
    return replace(step, capture=replace(step.capture, spent=True)) if step.capture else step


def _what_is_left(draft: Draft) -> Literal["nothing", "spent", "fresh"]:
    if draft.node.effect is Effect.DELETE and draft.node.subject:
        return "nothing"
    return "spent" if draft.one_shot or (draft.state and draft.state.steps) else "fresh"
