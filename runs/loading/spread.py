"""Finds many keys for each endpoint, so that a load does not time one hot row."""

import math
import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...core.case import Spot, Tier
from ...core.exchange import is_error
from ...core.feed import Feed
from ...core.operation import Json
from ...fuzzer.graph import Effect
from ..context import RunContext
from ..resources.draft import Attempt, Binding, Draft, Resource, UnsentError, counts_as_reached
from ..resources.keys import target_spot, used_spot
from .existing import MOST_ROWS, ExistingRows, Row, sorts_of
from .queries import query_rows
from .traces import Trace

_FEWEST_GATHERED = 100  # so that a short run still finds rows which set-up has not warmed
_SAMPLE, _LARGEST_SAMPLE, _MOST_VERIFIED = 12, 24, 100
_QUERY_SAMPLE = 4
_SAMPLE_SECONDS = 3.0
_MOST_OWN_ROWS = 100
_OWN_SECONDS = 3.0


@dataclass(frozen=True)
class Variety:
    """Values for some spots of a request, which the timed phase draws in turn."""

    name: str
    slots: Mapping[Spot, str]
    feed: Feed
    is_own: bool = False  # they name rows of the run's own


class Spread:
    def __init__(self, context: RunContext) -> None:
        self._context, self._dispatcher = context, context.dispatcher
        self._existing = ExistingRows(context.dispatcher, context.seed)
        self._keys: dict[tuple[str, str], Variety] = {}  # by endpoint and user
        self._queries: dict[int, Variety] = {}  # by the draft's id
        self._kept_to_one: set[str] = set()  # endpoints
        self._harmless: set[str] = set()  # reads that were seen to leave no trace
        self._made = 0

    def of(self, draft: Draft, binding: Binding) -> list[Variety]:
        keys = self._keys.get((draft.node.endpoint, self._user))
        if draft.case.tier is not Tier.HAPPY:
            return []
        if keys and not keys.slots.keys() <= {*draft.refs, *binding.inherited}:
            keys = None
        if keys and keys.is_own:  # its body may name the row once more
            row = binding.picks[used_spot(draft, binding)].resource
            named = {spot for spot, pick in binding.picks.items() if pick.resource is row}
            keys = keys if named <= keys.slots.keys() else None
        return list(filter(None, [keys, self._queries.get(id(draft))]))

    async def find(self, drafts: Sequence[Draft], share: float, users: int) -> None:
        """For one endpoint, as the user who is acting. It is to get `share` requests in all."""
        happy = [draft for draft in drafts if draft.case.tier is Tier.HAPPY]
        endpoint, known = drafts[0].node.endpoint, self._dispatcher.known
        if not happy or endpoint not in known.working or endpoint in self._kept_to_one:
            return
        base, feeding = happy[0], self._dispatcher.drafter.feeding
        if (
            base.one_shot
            or base.tokens
            or feeding.draws_once(base)
            or share < 2
            or base.node.asks_a_model
        ):
            return
        if not base.node.writes:
            wanted = int(min(MOST_ROWS, max(_FEWEST_GATHERED, share + _LARGEST_SAMPLE)))
            await self._over_existing(base, wanted, users)
            if share > len(happy) and not self._user:
                await self._over_queries(happy, wanted)
        elif base.node.effect is not Effect.DELETE and not base.node.makes:
            await self._over_own(happy, math.ceil(min(share / 2, _MOST_OWN_ROWS) / users))

    @property
    def _user(self) -> str:
        acting = self._dispatcher.client.acting_as
        return acting.name if acting else ""

    def _variety(self, spots: Sequence[Spot], rows: Sequence[Sequence[Json]]) -> Variety:
        self._made += 1
        name = f"spread{self._made}"
        slots = {spot: f"{name} {index}" for index, spot in enumerate(spots)}
        return Variety(name, slots, Feed.of(list(slots.values()), rows))

    async def _over_existing(self, base: Draft, wanted: int, users: int) -> None:
        binder, endpoint = self._dispatcher.binder, base.node.endpoint
        binding = await binder.bind(base)
        spots = (target_spot(base.node, base.refs), *binding.picks)
        spot = next((it for it in spots if it in binding.picks), None)
        if spot is None:
            return
        steady = binding.picks[spot].resource
        rows = await self._existing.like(steady, wanted, users)
        if rows is None:  # this user sees the list that the main user does
            main = self._keys.get((endpoint, ""))
            rows = self._existing.of_main_user(steady)
            if main and all((await self._tried(base, spot, rows[-2:])).values()):
                self._keys[endpoint, self._user] = main
            return
        if len(rows) < 2:
            return
        if not self._user and not await self._leaves_rows_alone(base, spot, steady, rows):
            return
        aimed = [binder.aim(base, row.resource) for row in await self._readable(base, spot, rows)]
        aimed = [it for it in aimed if spot in it.picks]
        if len(aimed) > 1:
            filled = [it for it in base.refs if it in aimed[0].picks or it in aimed[0].inherited]
            values = [[it.inputs.get(at) for at in filled] for it in aimed]
            self._keys[endpoint, self._user] = self._variety(filled, values)

    async def _readable(self, base: Draft, spot: Spot, rows: list[Row]) -> list[Row]:
        """Those that were tried come last, since the server may have cached them."""
        results: dict[Row, bool] = {}
        for _ in range(2):
            untried = [row for row in rows if row not in results]
            sorts = list(sorts_of(untried).values())
            sample = await self._tried(base, spot, _sample(untried, sorts))
            results |= sample
            passed = [row for row, is_read in results.items() if is_read]
            if all(sample.values()):
                return [row for row in rows if row not in results] + passed
            # A list may show drafts, or other people's rows, which cannot be read.
            for alike in sorts:
                tried = [sample[row] for row in alike if row in sample]
                barred = set(alike) if tried and not any(tried) else set()
                rows = [row for row in rows if row not in barred]
        untried = [row for row in rows if row not in results][:_MOST_VERIFIED]
        results |= await self._tried(base, spot, untried)
        return [row for row, is_read in results.items() if is_read]

    async def _tried(self, base: Draft, spot: Spot, rows: Sequence[Row]) -> dict[Row, bool]:
        results, ends = {}, time.monotonic() + _SAMPLE_SECONDS
        for row in rows:
            read = await self._dispatcher.attempt(replace(base, resources={spot: row.resource}))
            results[row] = _is_not_refused(read)
            if time.monotonic() > ends:
                break
        return results

    async def may_go_to_any(self, read: Draft, spot: Spot) -> bool:
        """For a journey's read of a row that a list gave it."""
        endpoint, like = read.node.endpoint, read.resources[spot]
        if endpoint not in self._harmless and endpoint not in self._kept_to_one:
            base = replace(read, resources={}, allow_deleted=False)
            pick = (await self._dispatcher.binder.bind(base)).picks.get(spot)
            rows = await self._existing.like(like, _FEWEST_GATHERED, 1) or []
            await self._leaves_rows_alone(base, spot, pick.resource if pick else like, rows)
        return endpoint in self._harmless

    async def _leaves_rows_alone(
        self, base: Draft, spot: Spot, steady: Resource, rows: list[Row]
    ) -> bool:
        dispatcher, endpoint = self._dispatcher, base.node.endpoint
        spare = self._is_cheap(steady) and not base.state if steady.own else False
        trace = Trace(dispatcher, self._existing, base, spot)
        if dispatcher.guard.enabled and await trace.is_left(steady, rows, may_make=spare):
            self._kept_to_one.add(endpoint)
            self._context.warnings.append(
                f"{endpoint} changes the row that it reads, so it was kept to one."
            )
            return False
        self._harmless.add(endpoint)
        return True

    def _is_cheap(self, like: Resource) -> bool:
        """Whether more rows like it can be made at once, and deleted again."""
        dispatcher, draft = self._dispatcher, like.source.draft
        is_slow = dispatcher.supply.takes_time(like) or dispatcher.drafter.feeding.draws_once(draft)
        return not is_slow and dispatcher.undo.undoing(draft.node) is not None

    async def _over_queries(self, drafts: list[Draft], wanted: int) -> None:
        dispatcher, node = self._dispatcher, drafts[0].node
        first = dispatcher.known.reached[node.endpoint]
        if not any(draft.inputs.query for draft in drafts):
            return
        shown = await self._existing.shown_by(first, wanted)
        chance, ends = random.Random(self._context.seed), time.monotonic() + _SAMPLE_SECONDS
        for draft in drafts:
            spots, rows = query_rows(dispatcher.drafter, draft, shown, chance)
            for row in rows[-_QUERY_SAMPLE:]:
                inputs = draft.inputs
                for spot, value in zip(spots, row, strict=True):
                    inputs = inputs.with_value(spot, value)
                if not _is_not_refused(await dispatcher.attempt(draft.with_inputs(inputs))):
                    rows = []
                    break
            if len(rows) > 1:
                self._queries[id(draft)] = self._variety(spots, rows)
            if time.monotonic() > ends:
                return

    async def _over_own(self, drafts: list[Draft], count: int) -> None:
        dispatcher, base = self._dispatcher, drafts[0]
        steady = (await dispatcher.prepare(base)).binding
        spot = used_spot(base, steady)
        if not spot or count < 2:
            return
        like, endpoint = steady.picks[spot].resource, base.node.endpoint
        if not self._user and not await self._works_on_others(drafts, spot, like):
            self._kept_to_one.add(endpoint)
            return
        bindings, ends = [steady], time.monotonic() + _OWN_SECONDS
        while len(bindings) < count and time.monotonic() < ends:
            row = await dispatcher.supply.make(like.kind, state=base.state)
            if row is None:
                break
            bindings.append(
                (await dispatcher.prepare(replace(base, resources={spot: row}))).binding
            )
        spots = [
            at
            for at in dict.fromkeys([*base.refs, *sorted(steady.inherited)])
            if len({repr(it.inputs.get(at)) for it in bindings}) > 1
        ]
        if spots:
            variety = self._variety(spots, [[it.inputs.get(at) for at in spots] for it in bindings])
            self._keys[endpoint, self._user] = replace(variety, is_own=True)

    async def _works_on_others(self, drafts: list[Draft], spot: Spot, like: Resource) -> bool:
        """A value may have to be unique, and a write may leave its row impossible to delete."""
        dispatcher = self._dispatcher
        row = (
            await dispatcher.supply.make(like.kind, state=drafts[0].state)
            if self._is_cheap(like)
            else None
        )
        if row is None:
            return False
        try:
            for draft in drafts:
                for target in (like, row):
                    write = await dispatcher.attempt(replace(draft, resources={spot: target}))
                    if not _is_not_refused(write) or write.exchange.failure:
                        return False
        except UnsentError:
            return False
        await dispatcher.delete(row)
        return row.gone


def _is_not_refused(attempt: Attempt) -> bool:
    """A crash is the server's own, and the load should meet it too."""
    return counts_as_reached(attempt) or is_error(attempt.exchange.outcome)


def _sample(rows: list[Row], sorts: list[list[Row]]) -> list[Row]:
    """One of each sort, and others to make up the number."""
    chosen: dict[Row, None] = {}
    for alike in sorts:
        if len(chosen) < _LARGEST_SAMPLE and chosen.keys().isdisjoint(alike):
            chosen[alike[-1]] = None
    others = [row for row in rows[-_SAMPLE:] if row not in chosen]
    return [*chosen, *others[: max(0, _SAMPLE - len(chosen))]]
