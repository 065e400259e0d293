"""Replays one finding, with a dispatcher, a ledger and a journal of its own."""

from dataclasses import dataclass, field, replace

import anyio

from ...core.errors import UsageError
from ...core.operation import Api
from ...core.options import THROWAWAY, Options
from ...core.recipe import Recipe, RecipeStep
from ...core.redaction import MASK
from ...core.run import Finding
from ...fuzzer.graph import Effect, build_graph
from ...fuzzer.wire.parsing import OtherOperationError
from ...rules.responses import ResponseRules
from ...target.client import HaltError
from ...target.connection import Connection
from ..reach.throwaways import Throwaways
from ..resources.changes import Watch
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt
from ..resources.scope import scope_of
from ..resources.writing import clean_up, journal_warnings, open_dispatcher
from .document import completed
from .expected import as_expected
from .steps import Steps
from .verdict import CannotTellError, Outcome, Verdicts, check_refusal_is_earned, turned_away

_TRIES_AT_ONCE = 5  # a race does not come every time
_REFUSED_AS_INVALID = (400, 409, 413, 415, 422)


@dataclass
class Player:
    connection: Connection
    api: Api
    options: Options
    rules: ResponseRules
    finding: Finding
    warnings: list[str] = field(default_factory=list)
    secrets: set[str] = field(default_factory=set)  # those of its throwaway users too

    async def play(self) -> tuple[Outcome, str]:
        recipe, client = self.finding.replay, self.connection.client
        if recipe is None or not recipe.steps:
            return "inconclusive", "the report holds no steps for it"
        if MASK in repr((recipe.every_step, recipe.params)):
            return "inconclusive", "its steps held a secret, which the report does not keep"
        dispatcher = None
        try:
            dispatcher = await self._open(recipe)
            return await self._try(dispatcher, recipe)
        except (CannotTellError, OtherOperationError) as error:
            return "inconclusive", str(error)
        except HaltError:
            if client.is_down and dispatcher and self._was_cut_off(dispatcher):
                return "reproduced", "the server went down"
            return "inconclusive", client.abort_reason or "it was interrupted"
        finally:
            if dispatcher:
                with anyio.CancelScope(shield=True):
                    self.warnings += [f"Left {left}" for left in await clean_up(dispatcher)]
                self.warnings += journal_warnings(dispatcher)
                client.cleaning = False
                self.secrets |= self.connection.secrets
                client.users[:] = [user for user in client.users if not user.is_throwaway]

    def _was_cut_off(self, dispatcher: Dispatcher) -> bool:
        endpoints = {attempt.draft.node.endpoint for attempt in dispatcher.cut_off}
        return self.finding.kind == "server_down" and self.finding.endpoint in endpoints

    async def _open(self, recipe: Recipe) -> Dispatcher:
        connection = self.connection
        options = replace(self.options, include=(), tags=())  # the report has chosen
        graph = build_graph(await completed(self.api, recipe, connection.client))
        try:
            scope = scope_of(graph, options, connection.login.present)
        except UsageError:
            raise CannotTellError("it was not sent: the settings exclude it") from None
        return open_dispatcher(graph, options, connection, scope, options.seed or 0)

    async def _sign_up(self, dispatcher: Dispatcher, recipe: Recipe) -> None:
        throwaways = Throwaways(dispatcher, Watch(dispatcher), self.options)
        for step in recipe.every_step:
            for name in (step.user, step.heir or ""):
                is_missing = name.startswith(THROWAWAY) and not dispatcher.client.named(name)
                if is_missing and not await throwaways.make(name):
                    raise CannotTellError(f"it needs a throwaway user: {throwaways.why_not}")
            node, user = dispatcher.graph.nodes[step.endpoint], dispatcher.client.named(step.user)
            if user and user.is_throwaway:
                await throwaways.open_own_account(node, user)

    async def _try(self, dispatcher: Dispatcher, recipe: Recipe) -> tuple[Outcome, str]:
        steps = Steps(dispatcher, recipe)
        documented = {operation.endpoint for operation in self.api.operations}
        await self._sign_up(dispatcher, recipe)
        _check_roles(dispatcher, recipe)
        await steps.survey(documented)
        shown: list[Attempt] = []

        async def lead_up() -> None:
            steps.begin()
            for step in recipe.steps[:-1]:
                attempt = await steps.send(step)
                shown.extend([attempt] if step.shown else [])
                _check_worked(step, attempt)
                if step.endpoint in documented:
                    await check_refusal_is_earned(dispatcher, attempt)

        if not recipe.together:
            await lead_up()
            client, last = dispatcher.client, recipe.steps[-1]
            attempt = await steps.send(last, client.nobody if recipe.anonymous else None)
            if recipe.expect:
                return await as_expected(dispatcher, steps, recipe, shown, attempt)
            # A refusal without the login shows nothing if the login is turned away too.
            refused = recipe.anonymous and not attempt.succeeded and client.user.logs_in
            if refused and (away := turned_away(await steps.send(last))):
                raise CannotTellError(f"with the login too, it gave {away}")
            verdicts = Verdicts(dispatcher, self.rules, self.finding, recipe)
            return await verdicts.judge(attempt, documented=self.finding.endpoint in documented)
        for _ in range(_TRIES_AT_ONCE):
            await lead_up()
            outcome, detail = await _at_once(steps, recipe)
            if outcome != "fixed":
                break
        return outcome, detail


def _check_roles(dispatcher: Dispatcher, recipe: Recipe) -> None:
    for name, role in recipe.roles.items():
        user = dispatcher.client.named(name)
        if user and user.role and user.role != role:
            raise CannotTellError(f"{user.label} was {role} in the run: give the same --users file")


def _check_worked(step: RecipeStep, attempt: Attempt) -> None:
    """A write that once stored a harmful value may now be refused. That can be the fix."""
    exchange, node = attempt.exchange, attempt.draft.node
    needed = step.captures or step.listed or step.undo or node.effect is Effect.DELETE
    worked = exchange.ok or (not needed and exchange.status in _REFUSED_AS_INVALID)
    if (away := turned_away(attempt)) or not worked:
        got = away or exchange.status or exchange.detail
        raise CannotTellError(f"{step.endpoint}, which comes before it, gave {got}")


async def _at_once(steps: Steps, recipe: Recipe) -> tuple[Outcome, str]:
    racing = [recipe.steps[-1], *recipe.together]
    attempts = await steps.send_together(racing)
    exchanges = [attempt.exchange for attempt in attempts]
    statuses = ", ".join(sorted(str(exchange.outcome) for exchange in exchanges))
    detail = f"{len(racing)} requests at once gave {statuses}"
    if any(exchange.status == 500 or exchange.failure for exchange in exchanges):
        return "reproduced", detail
    won = sum(attempt.succeeded and not turned_away(attempt) for attempt in attempts)
    if recipe.detail == "repeat" and won > 1:
        return "reproduced", detail
    if any(str(it.status) == recipe.detail[:3] and it.status >= 500 for it in exchanges):
        return "reproduced", detail
    # Those that were turned away never raced.
    if not won or any(turned_away(it) or it.exchange.status >= 500 for it in attempts):
        raise CannotTellError(detail)
    if recipe.after and won == len(racing):
        read = await steps.send(recipe.after)
        if not read.succeeded or turned_away(read):
            raise CannotTellError(f"the read after it gave {read.exchange.outcome}")
        sent = (steps.values[name] for step in racing for name in step.uniques)
        if any(str(value) not in read.exchange.text for value in sent):
            return "reproduced", "one of the changes was lost"
    return "fixed", detail
