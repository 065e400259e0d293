"""Sends a crash again, to learn whether its input, the server's state or concurrency causes it."""

import contextlib
from dataclasses import replace
from functools import partial

from ...core.case import ABSENT, Tier
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt, Draft, UnsentError
from .collector import Candidate
from .culprit import ORDINARY, blame, explain, ordinary_value
from .shrink import PLAIN_TEXT, shrink
from .symptoms import crash

_BUDGET, _SECONDS = 30, 3.0
_REPEATS_IN_DOUBT = 5  # where a crash comes by chance, one repeat may be luck too
_MOST_DOUBTS = 3  # after so many crashes that did not come alone, no more levels are tried


async def confirm(dispatcher: Dispatcher, candidate: Candidate, concurrency: int = 1) -> None:
    """Levels of concurrency up to `concurrency` are tried on a crash that does not come alone."""
    with contextlib.suppress(UnsentError):
        await _confirm(dispatcher, candidate, concurrency)


async def _confirm(dispatcher: Dispatcher, candidate: Candidate, concurrency: int) -> None:
    candidate.examined = True
    base = dispatcher.known.base(candidate.endpoint)
    draft, crowded = candidate.attempt.draft, candidate.attempt.crowded
    candidate.classify(dispatcher)
    if candidate.symptom.kind == "timeout":  # each further try would cost the whole timeout
        return
    trial = _Trial(dispatcher, candidate)
    dispatcher.inventory.release(candidate.endpoint)  # so that it meets a resource with no history
    if await trial.comes_alone(draft):
        try:
            required = dispatcher.drafter.cases(draft.node).required
            await shrink(draft, base, trial.still_fails, required, _BUDGET)
            if plainer := _with_ordinary_value(dispatcher, candidate.attempt.draft):
                await trial.still_fails(plainer)
            candidate.confirmed = True
        finally:
            candidate.classify(dispatcher)
            _relabel(dispatcher, candidate, base)
    elif level := await _level(dispatcher, candidate, concurrency):
        candidate.trigger, candidate.culprits = "concurrent", ()
        candidate.cause = f"fails only under concurrency, from about {level} requests at once"
    elif not candidate.before:
        candidate.trigger, candidate.culprits = "flaky", ()
        candidate.cause = "failed, but not when it was sent again by itself"
        if candidate.least_in_flight > 1 and candidate.count > 2:
            candidate.trigger, level = "concurrent", candidate.least_in_flight
            candidate.cause = f"fails only under concurrency, seen from {level} requests in flight"
        elif crowded:
            candidate.cause = "failed while another request was writing, and not when sent alone"


class _Trial:
    """The candidate takes on each request that still shows its crash."""

    def __init__(self, dispatcher: Dispatcher, candidate: Candidate) -> None:
        self._dispatcher, self._candidate = dispatcher, candidate
        self._spent = 0.0

    async def still_fails(self, draft: Draft, alone: bool = False) -> bool:
        if self._spent > _SECONDS:
            return False
        with contextlib.suppress(UnsentError):
            attempt, made = await self._dispatcher.send(draft, alone=alone)
            self._spent += attempt.exchange.latency_ms / 1000
            if _shows(attempt, self._candidate):
                self._candidate.attempt = attempt
                self._candidate.before = attempt.history() if draft.resources else ()
                return True
            # Its plain values would make a later try a duplicate.
            is_new = made is not None and made.own and made.source is attempt
            if made and is_new and made not in self._dispatcher.inventory.roles.values():
                await self._dispatcher.delete(made)
        return False

    async def comes_alone(self, draft: Draft) -> bool:
        fails = partial(self.still_fails, draft, alone=True)
        if not (await fails() or await fails()):
            return False
        for _ in range(_REPEATS_IN_DOUBT if self._candidate.doubts else 0):
            if self._spent < _SECONDS and not await fails():
                return False
        return True


def _with_ordinary_value(dispatcher: Dispatcher, draft: Draft) -> Draft | None:
    """An optional field may break the endpoint whatever it holds, and then no class is to blame."""
    base, culprits = dispatcher.known.base(draft.node.endpoint), blame(dispatcher, draft)
    if base and len(culprits) == 1 and culprits[0].kind != ORDINARY:
        spot = culprits[0].spot
        value = ordinary_value(dispatcher, draft, spot)
        if base.inputs.get(spot) is ABSENT and not draft.inputs.damage:
            plain = PLAIN_TEXT if value is ABSENT else value
            return draft.with_inputs(draft.inputs.with_value(spot, plain))
    return None


def _shows(attempt: Attempt, candidate: Candidate) -> bool:
    symptom = crash(attempt.exchange, attempt.binding.inputs)
    return symptom is not None and symptom.signature == candidate.symptom.signature


def _relabel(dispatcher: Dispatcher, candidate: Candidate, base: Draft | None) -> None:
    """Shrinking can make an invalid request valid, and the other way round."""
    draft = candidate.attempt.draft
    invalid = dispatcher.drafter.cases(draft.node).violation(candidate.attempt.binding.inputs)
    plain = base is None or not explain(draft, base) or draft.case.tier is Tier.HAPPY
    tier = Tier.MALFORMED if invalid else Tier.HAPPY if plain else Tier.EDGE
    relabelled = replace(draft, case=replace(draft.case, tier=tier))
    candidate.attempt = replace(candidate.attempt, draft=relabelled)


async def _level(dispatcher: Dispatcher, candidate: Candidate, most: int) -> int | None:
    """The fewest simultaneous requests that show it."""
    draft, low, found = candidate.attempt.draft, 1, None
    works_once = draft.one_shot or draft.node.operation.method == "DELETE"
    if works_once or candidate.doubts >= _MOST_DOUBTS:
        return None
    level = min(2, most)
    while low < level:
        prepared = [await dispatcher.prepare(draft) for _ in range(level)]
        attempts = await dispatcher.together(prepared)
        if failed := next((attempt for attempt in attempts if _shows(attempt, candidate)), None):
            found, candidate.attempt = level, failed
            candidate.together = [attempt for attempt in attempts if attempt is not failed]
        else:
            low = level
        level = min(2 * level, most) if found is None else (low + found) // 2
    return found
