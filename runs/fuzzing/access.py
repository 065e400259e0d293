"""Notices a login or a quota that is lost while fuzzing.

An odd request may well earn a 403, a redirect or a page, so those alone show nothing. They prompt a
control: the endpoint's working request, sent again. Only controls that are shut out count.
"""

import contextlib
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ...core.breach import FEWEST_WITNESSES, exceeds
from ...core.exchange import Exchange
from ...core.success import failure_name, failures_in_words, redirect_target
from ...core.text import counted, duration
from ..context import RunContext
from ..resources.draft import Attempt, UnsentError, success_of

_REFUSALS = (401, 403, 429)
_EVERY = 8  # at most this many suspicious turns pass between two controls
_BURST = 20  # controls in a row, after the first that is shut out
_LEAST_STALL = 1.5  # seconds; the usual `Retry-After: 1` is no lost quota
_LIFT = "lift the rate limit for this test"


@dataclass
class _Controls:
    """One endpoint's. They are counted from the first that was shut out."""

    sent: int = 0
    refusals: Counter[str] = field(default_factory=Counter)
    may_be_our_doing: bool = True  # each refusal was of a row that fuzzing may have spoiled
    gap: int = 0
    due_in: int = 0


class Access:
    def __init__(self, context: RunContext, budget: float) -> None:
        self._budget = budget
        self._context, self._dispatcher, self._client = context, context.dispatcher, context.client
        self._controls: dict[str, _Controls] = defaultdict(_Controls)
        self._throttled = 0  # the client's count, at the last answer
        self._waits = self._answers = 0  # from the first wait on
        self._stalls: dict[str, float] = {}  # seconds of nothing but 429, at the end

    def begin(self) -> None:
        self._throttled = self._client.throttled

    def note(self, exchange: Exchange) -> None:
        """The client waits out a 429 unseen. Requests that wait together count as one wait."""
        if exchange.status == 429:
            return
        self._waits += self._client.throttled > self._throttled
        self._answers += self._waits > 0
        self.begin()

    def end(self) -> None:
        for endpoint, since in self._client.throttled_since.items():
            seconds = time.monotonic() - since
            allowed = (1 - self._context.options.limits(endpoint).min_success) * self._budget
            matters = endpoint in self._dispatcher.working or self._client.paused
            if matters and seconds > max(allowed, _LEAST_STALL):
                self._stalls[endpoint] = seconds

    async def check(self, attempt: Attempt) -> None:
        """Follows a fuzzed request with the controls that it calls for."""
        endpoint = attempt.draft.node.endpoint
        controls = self._controls[endpoint]
        if endpoint not in self._dispatcher.working or not (
            controls.sent or self._shut_out(attempt)
        ):
            return
        if controls.due_in:
            controls.due_in -= 1
            return
        controls.due_in = controls.gap = min(2 * controls.gap + 1, _EVERY)
        await self._control(endpoint, controls)
        for _ in range(_BURST):
            if not 0 < controls.sent < _BURST or controls.refusals.total() >= FEWEST_WITNESSES:
                break
            await self._control(endpoint, controls)

    async def _control(self, endpoint: str, controls: _Controls) -> None:
        with contextlib.suppress(UnsentError, KeyError):  # a guard may have stopped it meanwhile
            attempt = await self._dispatcher.attempt(self._dispatcher.working[endpoint])
            exchange = attempt.exchange
            if self._shut_out(attempt):
                controls.refusals[failure_name(exchange.status, redirect_target(exchange))] += 1
                own = any(pick.resource.own for pick in attempt.binding.picks.values())
                controls.may_be_our_doing &= own and exchange.status != 429
            controls.sent += bool(controls.refusals)

    def _shut_out(self, attempt: Attempt) -> bool:
        exchange = attempt.exchange
        if not exchange.ok:
            return exchange.status in _REFUSALS
        return not success_of(attempt.draft.node, self._dispatcher.reached).holds(exchange)

    def lost(self) -> dict[str, str]:
        """The reason, for each endpoint that stopped letting its working request in."""
        return self._refused() | {
            endpoint: f"it got nothing but 429 for the last {duration(seconds)}; {_LIFT}"
            for endpoint, seconds in self._stalls.items()
        }

    def _refused(self) -> dict[str, str]:
        lost = {
            endpoint: controls
            for endpoint, controls in self._controls.items()
            if (refused := controls.refusals.total()) >= FEWEST_WITNESSES
            and exceeds(
                refused, controls.sent, 1 - self._context.options.limits(endpoint).min_success
            )
        }
        # Many servers answer 403 for a row that is gone, or whose permissions were fuzzed.
        widespread = 2 * len(lost) > len(self._controls)
        if not widespread and all(controls.may_be_our_doing for controls in lost.values()):
            return {}
        return {
            endpoint: "access was lost: a request that had worked was sent"
            f" {counted(controls.sent, 'time')} more, and {failures_in_words(controls.refusals)}"
            for endpoint, controls in lost.items()
        }

    def throttling(self) -> str:
        """Why a rate limit fails the run, if it does."""
        allowed = 1 - self._context.options.min_success
        tries = self._waits + self._answers
        if self._waits >= FEWEST_WITNESSES and exceeds(self._waits, tries, allowed):
            return f"once the server began to answer 429, {self._waits / tries:.0%} got it; {_LIFT}"
        return ""
