"""The parts that `run`, `fuzz` and `capacity` share, joined for one run."""

import contextlib
import math
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime

import anyio

from ..core.case import Case
from ..core.errors import HookError, unwrapped
from ..core.operation import Api
from ..core.options import Options, Right
from ..core.progress import Progress, Stop, Watcher
from ..core.redaction import Redactor
from ..core.run import Change
from ..core.selection import select
from ..core.tally import Tally
from ..core.text import counted
from ..fuzzer.graph import Graph, build_graph
from ..llm import Llm, open_llm
from ..packs.rubrics import load_rules
from ..reports.har import Traffic
from ..rules.responses import ResponseRules
from ..target.client import HaltError
from ..target.connection import Connection, connect
from ..target.discover.find import Discovered, find_api
from ..target.identity import Identity
from ..target.login.users import secrets_of
from ..target.waiting import wait_for_server
from .findings.collector import Collector
from .reach.explorer import Explorer
from .reach.throwaways import Throwaways
from .recorded.files import read_recordings
from .recorded.matching import match_examples
from .resources.changes import Watch
from .resources.draft import Attempt, Draft, Resource, UnsentError, success_of
from .resources.journey_steps import for_journeys
from .resources.mirrors import find_mirrors
from .resources.models import for_models
from .resources.pins import check_pins, pinned_secrets
from .resources.scope import scope_of
from .resources.supplied import check_value_hooks, with_value_hooks
from .resources.writing import clean_up, journal_warnings, left_behind_notice, open_dispatcher

_MIRROR_SECONDS, _SHOW_EVERY = 5.0, 0.5


class RunContext:
    def __init__(
        self,
        options: Options,
        found: Discovered,
        graph: Graph,
        connection: Connection,
        watcher: Watcher,
        redactor: Redactor,
        llm: Llm | None,
    ) -> None:
        self.options, self.connection = options, connection
        self.api, self.document = found.api, found.document
        self.watcher, self.llm = watcher, llm
        self.client, self.stop = connection.client, connection.client.stop
        self._redactor = redactor
        redactor.learned = self.client.learned
        self.started_at = datetime.now(UTC)
        self.seed = secrets.randbelow(10**6) if options.seed is None else options.seed
        self.graph = graph
        self.scope = scope_of(self.graph, options, connection.login.present)
        self.scope.skipped.update(connection.login.reserved)
        self.scope.allowed.difference_update(connection.login.reserved)
        selected = (node.endpoint for node in self.scope.selected)
        self.rule_data, self.warnings = load_rules(options, selected, found.origin)
        self.rules = ResponseRules(self.rule_data)
        self.dispatcher = open_dispatcher(self.graph, options, connection, self.scope, self.seed)
        self.known, self.collector = self.dispatcher.known, Collector(self.dispatcher)
        self.dispatcher.on_attempt = self.collector.check
        self.watch = Watch(self.dispatcher)
        self.explorer = Explorer(self.dispatcher, self.watch, self._show_reach)
        self.throwaways = Throwaways(self.dispatcher, self.watch, options)
        # By endpoint and role: the rights that agree with what the server has shown.
        self.access: dict[str, dict[str, tuple[Right, ...]]] = {}
        self.unchecked: list[str] = []  # why some checks could not be made
        self.out_of_time: dict[str, set[str]] = defaultdict(set)  # endpoints, by check
        self.tally = Tally()  # these three are for `measure`
        self.origins: dict[str, Counter[str]] = defaultdict(Counter)
        self.requests_left = options.load.requests or math.inf
        self.proposals: dict[str, list[Case]] = {}
        self.rule_examples: dict[tuple[str, str], Attempt] = {}  # by endpoint and rule
        self._shown = 0.0
        self._traffic = Traffic(options.har) if options.har else None
        self.client.watchers += [self._traffic] if self._traffic else []
        self.leftovers: list[str] = []
        self.changed: list[Change] = []

    @property
    def redactor(self) -> Redactor:
        for secret in self.connection.secrets | self.dispatcher.drafter.feeding.secrets:
            self._redactor.add(secret)
        return self._redactor

    @property
    def reach_in_words(self) -> str:
        reached = sum(node.endpoint in self.known.reached for node in self.scope.tested)
        return f"{reached} of {len(self.scope.tested)} operations reached"

    def _show_reach(self) -> None:
        if time.monotonic() - self._shown < _SHOW_EVERY:  # counting takes long in a large API
            return
        tested, self._shown = self.scope.tested, time.monotonic()
        tried = sum(node.endpoint in self.explorer.searches for node in tested)
        self.watcher.progress(Progress("set-up", tried / max(1, len(tested)), self.reach_in_words))

    async def measure(
        self, draft: Draft, actor: Identity | None = None
    ) -> tuple[Attempt, Resource | None]:
        """Sends a request that counts in the figures of `fuzz`. The caller checks the answer."""
        if self.requests_left < 1:
            raise HaltError
        self.requests_left -= 1
        try:
            attempt, made = await self.dispatcher.send(draft, actor=actor, purpose="measured")
        except UnsentError:
            self.requests_left += 1
            raise
        endpoint, exchange, case = draft.node.endpoint, attempt.exchange, draft.case
        success = success_of(draft.node, self.known.reached).holds(exchange)
        self.tally.record(endpoint, case.tier, exchange, success=success)
        self.origins[endpoint][case.origin] += 1
        if rules := self.rules.for_endpoint(endpoint):
            inputs = attempt.binding.inputs
            rules.check(exchange, case.tier, {**inputs.query, **inputs.path}, self.tally.rules)
            self.note_rule_failures(attempt)
        self.show(self.tally)
        return attempt, made

    def show(self, tally: Tally) -> None:
        for watcher in self.client.watchers:
            watcher.counted(tally)

    def note_rule_failures(self, attempt: Attempt) -> None:
        """Keeps a request for each failing rule, so that its finding can be replayed."""
        endpoint, inputs = attempt.draft.node.endpoint, attempt.binding.inputs
        if rules := self.rules.for_endpoint(endpoint):
            params = {**inputs.query, **inputs.path}
            for rule in rules.failures(attempt.exchange, attempt.draft.case.tier, params):
                self.rule_examples.setdefault((endpoint, rule), attempt)

    async def within(self, seconds: float, work: Callable[[], Awaitable[object]]) -> None:
        """Runs one phase until it ends, its time is up, or the user stops the run."""
        if self.stop.requested or self.client.abort_reason:
            return
        self.client.deadline = time.monotonic() + seconds
        async with anyio.create_task_group() as group:
            group.start_soon(self._cancel_on_stop, group.cancel_scope)
            with contextlib.suppress(HaltError), self.dispatcher.one_step():
                await work()
            group.cancel_scope.cancel()
        self.client.deadline = math.inf

    async def _cancel_on_stop(self, scope: anyio.CancelScope) -> None:
        while not self.stop.requested:
            await anyio.sleep(0.05)
        await anyio.sleep(0.5)  # most answers are on their way, and should be counted
        scope.cancel()

    async def begin(self, notes: Sequence[str]) -> None:
        check_value_hooks(self.dispatcher.drafter)
        origin = self.connection.target.origin
        operations = counted(len(self.scope.selected), "operation")
        self.watcher.note(f"{operations} at {origin}, seed {self.seed}")
        notices = list(left_behind_notice(self.options, origin))
        for text in (*notes, *notices):
            self.watcher.note(text)
        self.warnings += notices
        await self.within(_MIRROR_SECONDS, lambda: find_mirrors(self.dispatcher, self.scope))

    @property
    def traces_left(self) -> list[str]:
        changes = [f"Changed: {change.what} (GET {change.target})" for change in self.changed]
        return changes + [f"Left over: {text}" for text in self.leftovers]

    def aftermath(self, error: HookError) -> HookError:
        """There is no report, so the error says all that the run has left behind."""
        lines = [*self.traces_left, *journal_warnings(self.dispatcher)]
        hint = "\n".join(lines) or "The run was stopped, and what it created has been deleted."
        return HookError(self.redactor.prose(error.message), self.redactor.prose(hint))

    async def clean_up(self) -> None:
        try:
            await self._clean_up()
        finally:
            if self._traffic:
                self._traffic.write(self.connection.target.origin, self.redactor)

    async def _clean_up(self) -> None:
        self.watcher.progress(Progress("clean-up"))
        self.leftovers += await clean_up(self.dispatcher)
        self.warnings += journal_warnings(self.dispatcher)
        try:
            self.changed = await self.watch.changes()
            self.leftovers += self.watch.side_effects()
        except HaltError:
            self.warnings.append("Existing data was not read again, so it may have changed unseen.")
        if unread := sorted(self.watch.unread):
            self.warnings.append(
                f"{counted(len(unread), 'path')} could be read before the run and not after it, so "
                f"their data may have changed unseen: {', '.join(unread[:3])}"
            )


@asynccontextmanager
async def open_context(
    options: Options,
    watcher: Watcher,
    stop: Stop,
    narrowed: Callable[[Options, Api], Options] | None = None,
) -> AsyncIterator[RunContext]:
    """Checks all that can be checked before any traffic, and cleans up however the run ends."""
    redactor = Redactor([*pinned_secrets(options), *secrets_of(options)])
    llm = open_llm(options.llm, redactor)
    load_rules(options, ())
    recordings = read_recordings(options.examples)
    await wait_for_server(options, watcher, stop)
    found = await find_api(options)
    examples = match_examples(recordings, found.api, redactor)
    found = replace(found, api=examples.api)
    check_pins(options, found.api)
    options = narrowed(options, found.api) if narrowed else options
    select(found.api, options)
    graph = build_graph(found.api)
    options = with_value_hooks(replace(options, recorded=examples.inputs), found.api)
    options = for_journeys(for_models(options, graph), graph)
    context = None
    try:
        with unwrapped():
            async with connect(options, found.api, found.origin, watcher, stop) as connection:
                context = RunContext(options, found, graph, connection, watcher, redactor, llm)
                try:
                    await context.begin(examples.notes)
                    yield context
                finally:
                    with anyio.CancelScope(shield=True):
                        await context.clean_up()
    except HookError as error:
        raise (context.aftermath(error) if context else error) from None
