"""Turns rehearsed journeys into the engine's: each ID that flowed becomes a slot."""

from collections import Counter
from dataclasses import dataclass, field, replace

from ...core.capture import Capture, Source
from ...core.case import Spot
from ...core.options import JourneyOptions
from ...core.plan import JourneyPlan, Leg, Step
from ...fuzzer.graph.words import plain
from ...target.identity import Identity
from ..resources.draft import Attempt, Pick, Resource, UnsentError, counts_as_reached
from ..resources.keys import target_spot
from ..resources.undo import source_of
from .planner import Planner
from .rehearsal import Rehearsal, Taken

_TRIES = 5  # a server that fails now and then must not look like one that cannot go on
_ANY_2XX = frozenset(range(200, 300))


class Journeys:
    def __init__(self, planner: Planner) -> None:
        self.unsent: dict[str, str] = {}  # why, by name
        self._planner, self._dispatcher = planner, planner.dispatcher
        self._plans: dict[str, JourneyPlan] = {}
        self._legs: dict[str, dict[str, tuple[Leg, ...]]] = {}

    @property
    def plans(self) -> tuple[JourneyPlan, ...]:
        return tuple(self._plans.values())

    async def plan(self, journey: JourneyOptions) -> None:
        """For the main user. Raises UsageError."""
        try:
            rehearsal = await self._rehearsed(journey, _TRIES)
            legs = await _Linker(self._planner).legs(rehearsal.taken)
        except UnsentError as error:
            self.unsent[journey.name] = str(error)
            return
        self._legs[journey.name] = {"": legs}
        self._plans[journey.name] = JourneyPlan(
            journey.name,
            self._legs[journey.name],
            journey.weight,
            journey.steps[-1].think,
            journey.min_success,
            journey.thresholds,
            is_partial=len(rehearsal.taken) < len(journey.steps),
        )

    async def plan_as(self, user: Identity) -> None:
        """One who cannot get as far as the main user goes as the main user, and is named."""
        for journey in self._planner.context.options.journeys:
            if journey.name not in self._plans:
                continue
            main = self._plans[journey.name]
            try:
                rehearsal = await self._rehearsed(journey, 1 if main.is_partial else _TRIES)
                if rehearsal.is_complete or main.is_partial:
                    legs = await _Linker(self._planner).legs(rehearsal.taken)
                    self._legs[journey.name][user.name] = legs
                    continue
            except UnsentError:
                pass
            self._planner.stood_in_for[f"the journey {journey.name}"].append(user.label)

    async def _rehearsed(self, journey: JourneyOptions, tries: int) -> Rehearsal:
        """The one that got furthest."""
        made = []
        for turn in range(tries):
            made.append(Rehearsal(self._dispatcher, journey, turn))
            await made[-1].run()
            if made[-1].is_complete:
                return made[-1]
        return max(made, key=lambda it: len(it.taken))


@dataclass(eq=False)
class _Link:
    attempt: Attempt
    leg: Leg
    slots: dict[Spot, str]
    sources: dict[str, Source] = field(default_factory=dict)  # what it hands on
    foreign: dict[str, frozenset[str]] = field(default_factory=dict)
    among: Spot | None = None


class _Linker:
    def __init__(self, planner: Planner) -> None:
        self._planner, self._dispatcher = planner, planner.dispatcher
        self._links: list[_Link] = []
        self._origins: dict[Resource, _Link] = {}
        self._handed: dict[tuple[Resource, str], str] = {}  # slots, by row and field
        self._places: dict[tuple[str, str], str] = {}  # slots, by place in a path and value

    async def legs(self, taken: list[Taken]) -> tuple[Leg, ...]:
        seen: Counter[str] = Counter()
        for it in taken:
            seen[it.step.endpoint] += 1
            count = seen[it.step.endpoint]
            with self._dispatcher.client.acting(it.attempt.actor if it.attempt.guest else None):
                await self._add(it, it.step.endpoint + f" ({count})" * (count > 1))
        return tuple(map(_finished, self._links))

    async def _add(self, taken: Taken, name: str) -> None:
        attempt = taken.attempt
        draft, binding, node = attempt.draft, attempt.binding, attempt.draft.node
        feeds = await self._settle_listed_rows(attempt)
        given = self._flowing(attempt)
        if binding.read and draft.tokens:
            step, slots = self._planner.steps.single(
                binding.read.draft, binding.read.binding, self._flowing(binding.read)
            )
            self._links.append(_Link(binding.read, Leg(name, "", step, _ANY_2XX), slots))
            given |= {s: self._hand_on(self._links[-1], it) for s, it in draft.tokens.items()}
        step, slots = self._planner.steps.single(draft, binding, given)
        step = replace(step, feeds=(*step.feeds, *feeds))
        listed = [s for s in given if s not in binding.picks or not binding.picks[s].resource.own]
        step = await self._planner.in_journey(attempt, step, slots, set(listed) - set(draft.tokens))
        worked = frozenset({attempt.exchange.status} if counts_as_reached(attempt) else ())
        # A create that answers otherwise may have found a row, which no later step may change.
        statuses = worked if node.makes and worked else worked | _ANY_2XX
        deletes = tuple(self._links.index(self._origins[row]) for row in taken.deleted)
        link = _Link(
            attempt, Leg(name, node.endpoint, step, statuses, taken.step.think, deletes), slots
        )
        self._links.append(link)
        self._origins |= dict.fromkeys(taken.offers, link)
        for parameter, need in node.path_needs.items():
            if slot := slots.get(("path", parameter)):
                self._places[need.place, str(binding.inputs.path[parameter])] = slot

    async def _settle_listed_rows(self, attempt: Attempt) -> list[str]:
        """For a read of a row that a list gave. Returns the feeds that take the list's place."""
        draft, planner = attempt.draft, self._planner
        spot = target_spot(draft.node, draft.refs)
        row = draft.resources.get(spot)
        if draft.node.writes or row is None or row.source.draft.node.lists != row.kind:
            return []
        if not await planner.spread.may_go_to_any(draft, spot):
            self._origins.pop(row, None)  # so it stays the one row of the rehearsal
            return []
        steps = (
            it.endpoint for journey in planner.context.options.journeys for it in journey.steps
        )
        is_new = not any(held is row for held, _ in self._handed)
        if not is_new or set(self._dispatcher.graph.kinds[row.kind].deleters).isdisjoint(steps):
            return []
        # The list will show rows that another journey is about to delete.
        variety = await planner.existing_keys(replace(draft, resources={}, allow_deleted=False))
        if variety is None or variety.slots.keys() != {spot}:
            return []
        self._handed[row, attempt.binding.picks[spot].field] = variety.slots[spot]
        return [variety.name]

    def _flowing(self, attempt: Attempt) -> dict[Spot, str]:
        binding, node, slots = attempt.binding, attempt.draft.node, dict[Spot, str]()
        for spot in binding.inherited:
            place = node.path_needs[str(spot[1])].place, str(binding.inputs.get(spot))
            slots |= {spot: self._places[place]} if place in self._places else {}
        for spot, pick in binding.picks.items():
            if (
                spot not in slots
                and pick.resource in self._origins
                and self._may_vary(attempt, spot)
            ):
                slots[spot] = self._slot(pick)
        return slots

    def _may_vary(self, attempt: Attempt, spot: Spot) -> bool:
        """The guard has seen one existing row there. With another, a create could be an upsert."""
        node, guard, picks = attempt.draft.node, self._dispatcher.guard, attempt.binding.picks
        if picks[spot].resource.own or not node.writes or not guard.enabled:
            return True
        is_under_own = any(at[0] == "path" and pick.proved for at, pick in picks.items())
        cleared = guard.evidence.inserts.get(node.endpoint, ())
        return spot[0] != "path" and (
            is_under_own or any(plain(str(spot[-1])) in it for it in cleared)
        )

    def _slot(self, pick: Pick) -> str:
        row, link = pick.resource, self._origins[pick.resource]
        if (row, pick.field) in self._handed:
            return self._handed[row, pick.field]
        held = row.fields[pick.field]
        if not held.in_exchange:
            raise UnsentError(
                f"the answer of {link.leg.endpoint} lacks a key that a later step needs"
            )
        rows = [index for index, key in enumerate(held.at) if isinstance(key, int)]
        if held.origin == "body" and rows and not row.own:
            link.among, held = held.at[: rows[0]], replace(held, at=held.at[rows[0] + 1 :])
        name = self._hand_on(link, source_of(held, link.attempt.binding.inputs, link.slots))
        if row.own and pick.proved and not link.leg.step.capture:  # else that has them
            link.foreign[name] = link.attempt.binding.existing.spelled_keys
        self._handed[row, pick.field] = name
        return name

    def _hand_on(self, link: _Link, source: Source) -> str:
        name = f"given{sum(len(it.sources) for it in self._links)}"
        link.sources[name] = source
        return name


def _finished(link: _Link) -> Leg:
    takes = Capture("", link.sources, link.leg.statuses, link.foreign, among=link.among)
    step: Step = replace(link.leg.step, takes=takes if link.sources else None)
    return replace(link.leg, step=step)
