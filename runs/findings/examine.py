"""Sends a crash again, to learn whether its input, the server's state or concurrency causes it."""

import contextlib
from dataclasses import replace
from functools import partial

from ...core.case import ABSENT, Tier
from ..reach.agent import Agent
from ..reach.draft import Attempt, Draft, UnsentError
from .book import Entry
from .cause import explain
from .culprit import ORDINARY, blame, ordinary_value
from .oracle import crash
from .shrink import PLAIN_TEXT, shrink

_BUDGET, _SECONDS = 30, 3.0
_REPEATS_IN_DOUBT = 5  # where a crash comes by chance, one repeat may be luck too
_MOST_DOUBTS = 3  # after so many crashes that did not come alone, no more levels are tried


async def examine(agent: Agent, entry: Entry, concurrency: int = 1) -> None:
    """Levels of concurrency up to `concurrency` are tried on a crash that does not come alone."""
    with contextlib.suppress(UnsentError):
        await _examine(agent, entry, concurrency)


async def _examine(agent: Agent, entry: Entry, concurrency: int) -> None:
    entry.examined = True
    base, draft, crowded = agent.base(entry.endpoint), entry.attempt.draft, entry.attempt.crowded
    entry.classify(agent)
    if entry.symptom.kind == "timeout":  # each further try would cost the whole timeout
        return
    trial = _Trial(agent, entry)
    agent.world.release(entry.endpoint)  # so that it meets a resource with no history
    if await trial.comes_alone(draft):
        try:
            required = agent.drafter.cases(draft.node).required
            await shrink(draft, base, trial.still_fails, required, _BUDGET)
            if plainer := _with_ordinary_value(agent, entry.attempt.draft):
                await trial.still_fails(plainer)
            entry.confirmed = True
        finally:
            entry.classify(agent)
            _relabel(agent, entry, base)
    elif entry.doubts < _MOST_DOUBTS and (level := await _level(agent, entry, concurrency)):
        entry.trigger, entry.culprits = "concurrent", ()
        entry.cause = f"fails only under concurrency, from about {level} requests at once"
    elif not entry.before:
        entry.trigger, entry.culprits = "flaky", ()
        entry.cause = "failed, but not when it was sent again by itself"
        if entry.least_in_flight > 1 and entry.count > 2:
            entry.trigger, level = "concurrent", entry.least_in_flight
            entry.cause = f"fails only under concurrency, seen from {level} requests in flight"
        elif crowded:
            entry.cause = "failed while another request was writing, and not when sent alone"


class _Trial:
    """The entry takes on each request that still shows its crash."""

    def __init__(self, agent: Agent, entry: Entry) -> None:
        self._agent, self._entry = agent, entry
        self._spent = 0.0

    async def still_fails(self, candidate: Draft, alone: bool = False) -> bool:
        if self._spent > _SECONDS:
            return False
        with contextlib.suppress(UnsentError):
            attempt, made = await self._agent.send(candidate, alone=alone)
            self._spent += attempt.exchange.latency_ms / 1000
            if _shows(attempt, self._entry):
                self._entry.attempt = attempt
                self._entry.before = history(attempt) if candidate.homes else ()
                return True
            # Its plain values would make a later try a duplicate.
            is_new = made is not None and made.own and made.source is attempt
            if made and is_new and made not in self._agent.world.roles.values():
                await self._agent.delete(made)
        return False

    async def comes_alone(self, draft: Draft) -> bool:
        fails = partial(self.still_fails, draft, alone=True)
        if not (await fails() or await fails()):
            return False
        for _ in range(_REPEATS_IN_DOUBT if self._entry.doubts else 0):
            if self._spent < _SECONDS and not await fails():
                return False
        return True


def _with_ordinary_value(agent: Agent, draft: Draft) -> Draft | None:
    """An optional field may break the endpoint whatever it holds, and then no class is to blame."""
    base, culprits = agent.base(draft.node.endpoint), blame(agent, draft)
    if base and len(culprits) == 1 and culprits[0].kind != ORDINARY:
        spot = culprits[0].spot
        value = ordinary_value(agent, draft, spot)
        if base.inputs.get(spot) is ABSENT and not draft.inputs.damage:
            plain = PLAIN_TEXT if value is ABSENT else value
            return draft.with_inputs(draft.inputs.with_value(spot, plain))
    return None


def _shows(attempt: Attempt, entry: Entry) -> bool:
    symptom = crash(attempt.exchange, attempt.binding.inputs)
    return symptom is not None and symptom.signature == entry.symptom.signature


def _relabel(agent: Agent, entry: Entry, base: Draft | None) -> None:
    """Shrinking can make an invalid request valid, and the other way round."""
    draft = entry.attempt.draft
    invalid = agent.drafter.cases(draft.node).violation(entry.attempt.binding.inputs)
    plain = base is None or not explain(draft, base) or draft.case.tier is Tier.HAPPY
    tier = Tier.MALFORMED if invalid else Tier.HAPPY if plain else Tier.EDGE
    entry.attempt = replace(
        entry.attempt, draft=replace(draft, case=replace(draft.case, tier=tier))
    )


async def _level(agent: Agent, entry: Entry, most: int) -> int | None:
    """The fewest simultaneous requests that show it."""
    draft, low, found = entry.attempt.draft, 1, None
    if draft.one_shot or draft.node.operation.method == "DELETE":
        return None
    level = min(2, most)
    while low < level:
        prepared = [(draft, *await agent.prepare(draft)) for _ in range(level)]
        attempts = await agent.together(prepared)
        if failed := next((attempt for attempt in attempts if _shows(attempt, entry)), None):
            found, entry.attempt = level, failed
            entry.together = [attempt for attempt in attempts if attempt is not failed]
        else:
            low = level
        level = min(2 * level, most) if found is None else (low + found) // 2
    return found


def history(attempt: Attempt) -> list[Attempt]:
    """The accepted writes to the resources that a request used."""
    resources = dict.fromkeys(pick.resource for pick in attempt.binding.picks.values())
    return [write for resource in resources for write in resource.writes if write is not attempt]
