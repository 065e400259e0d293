"""Notices a login, a quota or the whole API that is lost while only odd requests are sent.

An odd request may well earn a 403, a redirect or a page, so those alone show nothing. They prompt a
control: the endpoint's working request, sent again. Only controls that fail count.
"""

import contextlib
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ...core.breach import FEWEST_WITNESSES, exceeds
from ...core.progress import Sent, Watcher
from ...core.success import failure_name, failures_in_words, redirect_target
from ...core.text import counted, duration
from ..context import RunContext
from ..resources.draft import Attempt, UnsentError, success_of

_REFUSALS = (401, 403, 429)
_EVERY = 8  # at most this many suspicious turns pass between two controls
_LONG_RUN = 20  # refusals in a row, of any sort, that prompt a control
_BURST = 20  # controls in a row, after the first that is shut out
_LEAST_STALL = 1.5  # seconds; the usual `Retry-After: 1` is no lost quota
_LIFT = "lift the rate limit for this test"


@dataclass
class _Controls:
    """One endpoint's. They are counted from the first that failed."""

    sent: int = 0
    refusals: Counter[str] = field(default_factory=Counter)
    may_be_our_doing: bool = True  # each refusal was of a row that fuzzing may have spoiled
    shut_out: bool = False  # by a status or a page that speaks of access
    unsuccessful: int = 0  # fuzzed requests in a row
    gap: int = 0
    due_in: int = 0


class Access(Watcher):
    def __init__(self, context: RunContext) -> None:
        self._context, self._dispatcher, self._client = context, context.dispatcher, context.client
        self._controls: dict[str, _Controls] = defaultdict(_Controls)
        self._waiting = False
        self._waits = self._answers = 0  # from the first wait on
        self._stalls: dict[str, float] = {}  # seconds of nothing but 429, at the end

    def sent(self, sent: Sent) -> None:
        """Requests that wait out a 429 together count as one wait."""
        if sent.purpose != "measured":
            return
        if sent.exchange.status != 429:
            self._waits += self._waiting
            self._answers += self._waits > 0
        self._waiting = sent.exchange.status == 429

    def end(self, budget: float) -> None:
        for endpoint, since in self._client.pauses.since.items():
            seconds = time.monotonic() - since
            allowed = (1 - self._context.options.limits(endpoint).min_success) * budget
            matters = endpoint in self._context.known.working or self._client.pauses.left() > 0
            if matters and seconds > max(allowed, _LEAST_STALL):
                self._stalls[endpoint] = seconds

    async def check(self, attempt: Attempt) -> None:
        """Follows a fuzzed request with the controls that it calls for."""
        endpoint = attempt.draft.node.endpoint
        controls = self._controls[endpoint]
        controls.unsuccessful = 0 if attempt.succeeded else controls.unsuccessful + 1
        suspicious = self._shut_out(attempt) or controls.unsuccessful >= _LONG_RUN
        if endpoint not in self._context.known.working or not (controls.sent or suspicious):
            return
        if controls.due_in:
            controls.due_in -= 1
            return
        controls.due_in = controls.gap = min(2 * controls.gap + 1, _EVERY)
        await self.control(endpoint)

    async def control(self, endpoint: str) -> None:
        """One request that had worked and, if that fails, enough more to be sure."""
        controls = self._controls[endpoint]
        await self._control(endpoint, controls)
        for _ in range(_BURST):
            if not 0 < controls.sent < _BURST or controls.refusals.total() >= FEWEST_WITNESSES:
                break
            await self._control(endpoint, controls)

    async def _control(self, endpoint: str, controls: _Controls) -> None:
        with contextlib.suppress(UnsentError, KeyError):  # a guard may have stopped it meanwhile
            attempt = await self._dispatcher.attempt(self._context.known.working[endpoint])
            exchange = attempt.exchange
            if not success_of(attempt.draft.node, self._context.known.reached).holds(exchange):
                controls.refusals[failure_name(exchange.outcome, redirect_target(exchange))] += 1
                own = any(pick.resource.own for pick in attempt.binding.picks.values())
                controls.shut_out |= self._shut_out(attempt)
                if self._shut_out(attempt) and (not own or exchange.status == 429):
                    controls.may_be_our_doing = False
            else:
                controls.unsuccessful = 0
            controls.sent += bool(controls.refusals)

    def _shut_out(self, attempt: Attempt) -> bool:
        exchange = attempt.exchange
        if not exchange.ok:
            return exchange.status in _REFUSALS
        return not success_of(attempt.draft.node, self._context.known.reached).holds(exchange)

    def lost(self) -> dict[str, str]:
        """The reason, for each endpoint that stopped letting its working request in."""
        return self._refused() | {
            endpoint: f"it got nothing but 429 for the last {duration(seconds)}; {_LIFT}"
            for endpoint, seconds in self._stalls.items()
        }

    def _refused(self) -> dict[str, str]:
        lost = {}
        for endpoint, controls in self._controls.items():
            refused, limits = controls.refusals.total(), self._context.options.limits(endpoint)
            allowed = 1 - limits.min_success
            if refused >= FEWEST_WITNESSES and exceeds(refused, controls.sent, allowed):
                lost[endpoint] = controls
        # Many servers answer 403 for a row that is gone, or whose permissions were fuzzed. Any
        # other status is one endpoint's own affair, until most endpoints give it.
        working = self._controls.keys() & self._context.known.working.keys()
        if 2 * len(lost) <= len(working) or len(lost) == 1:
            lost = {endpoint: controls for endpoint, controls in lost.items() if controls.shut_out}
        widespread = 2 * len(lost) > len(working)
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
