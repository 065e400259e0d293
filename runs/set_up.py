"""The phase before any load or fuzzing: reach what can be reached, with the LLM's help if any."""

import contextlib
import time
from collections.abc import Sequence
from functools import partial

from ..core.case import Tier
from ..core.errors import LoginError
from ..core.progress import Progress
from ..fuzzer.graph import Node
from .assist.synthesis import propose, repair
from .context import RunContext
from .reach.states import explore_states
from .reach.users import check_users
from .resources.draft import UnsentError
from .resources.scope import with_helpers
from .resources.singletons import shows_a_setting, survey

_RETRY_SECONDS = 20.0  # on top of twice the first round
_SECOND_TRIES, _STATES_SHARE = 16, 0.6
_LLM_REPAIRS = 2
_TRIES_AFTER_REPAIR = 6
_CENSUS_SHARE, _CENSUS_SECONDS = 0.2, 15.0  # of set-up, for reading what is there already


async def set_up(
    context: RunContext,
    nodes: Sequence[Node],
    tiers: Sequence[Tier],
    seconds: float,
    *,
    signs_up: bool = False,
) -> None:
    """`seconds` bounds all of it. Retries get less when the first round was quick."""
    began, explorer = time.monotonic(), context.explorer

    def left() -> float:
        return seconds - (time.monotonic() - began)

    dispatcher, watch = context.dispatcher, context.watch
    needed = with_helpers(context.graph, list(nodes), context.scope.allowed)
    writes = any(node.writes for node in needed)

    async def look_at(node: Node) -> None:
        read = await survey(dispatcher, node) if node.writes else None
        if writes and shows_a_setting(node):
            read = dispatcher.known.working.get(node.endpoint)
        if read:
            await watch.add_setting(read)

    reads = [node for node in needed if not node.asks_a_model]  # that may leave a row behind
    await context.within(left(), lambda: explorer.first_reads(reads))
    await context.within(left(), lambda: check_users(dispatcher, context.options))
    await context.within(left(), lambda: dispatcher.each(needed, look_at))
    sample = min(left() * _CENSUS_SHARE, _CENSUS_SECONDS)
    thorough = writes or len(reads) < len(needed)
    await context.within(sample, lambda: watch.take_census(needed, thorough=thorough))
    if signs_up and writes:
        await context.within(left(), lambda: _sign_up(context, needed))
    await context.within(left(), lambda: explorer.first_round(needed))
    _check_login(context)
    await _try_again(
        context, min(left(), _RETRY_SECONDS + 2 * (time.monotonic() - began), seconds / 3)
    )
    if context.llm:
        context.watcher.progress(Progress("set-up", None, "asking the LLM"))
        await context.within(left(), lambda: _ask_llm(context, nodes, tiers, min(left(), 120)))
    context.warnings += explorer.conclude()


async def _sign_up(context: RunContext, nodes: Sequence[Node]) -> None:
    """Makes two throwaway users, unless two plain users of one role were given."""
    roles = [user.role for user in context.client.cast if not user.is_admin]
    if len(set(roles)) < len(roles):
        return
    for _ in range(2):
        await context.throwaways.make()
    if context.client.cast and not context.client.user.logs_in:  # they open the other lists
        await context.explorer.first_reads(
            [n for n in nodes if n.endpoint not in context.known.reached]
        )
        await context.watch.take_census(nodes, thorough=True)


async def _try_again(context: RunContext, seconds: float) -> None:
    """With the rows that there are now, and in other states. Each may help the other."""
    explorer, ends, explored = context.explorer, time.monotonic() + seconds, set[str]()
    await context.within(seconds / 3, lambda: explorer.retry(_SECOND_TRIES))
    while time.monotonic() < ends:
        before = len(explored)
        states = partial(explore_states, explorer, explored)
        await context.within((ends - time.monotonic()) * _STATES_SHARE, states)
        if before and len(explored) == before:
            return
        await context.within(ends - time.monotonic(), explorer.later_rounds)
        if not explored:
            return


async def _ask_llm(
    context: RunContext, nodes: Sequence[Node], tiers: Sequence[Tier], seconds: float
) -> None:
    drafter, llm, began = context.dispatcher.drafter, context.llm, time.monotonic()
    assert llm is not None and llm.redactor is context.redactor
    for node in nodes if context.options.diagnostics else ():
        refused = context.known.closest.get(node.endpoint)
        for _ in range(_LLM_REPAIRS):
            is_late = time.monotonic() - began > seconds / 2
            if not refused or node.endpoint in context.known.working or is_late:
                break
            sent, answer = refused.binding.inputs, refused.exchange
            inputs = await repair(llm, drafter.cases(node), sent, answer)
            if inputs is None:
                break
            with contextlib.suppress(UnsentError):
                repaired = drafter.repaired(refused.sent_draft(), inputs)
                refused = await context.dispatcher.attempt(repaired)
                if refused.succeeded:
                    await context.explorer.verifier.verify_success(refused)
                    await context.explorer.retry(_TRIES_AFTER_REPAIR)
    cases = [drafter.cases(node) for node in nodes]
    context.proposals = await propose(llm, cases, tiers, seconds - (time.monotonic() - began))


def _check_login(context: RunContext) -> None:
    """Credentials that get nothing but 401 where they matter are a refused login."""
    dispatcher, searches = context.dispatcher, context.explorer.searches.values()
    refused = [s for s in searches if s.best and s.best.exchange.status == 401]
    refused = [s for s in refused if s.node.endpoint not in dispatcher.known.reached]
    if not refused or not context.connection.login.present or context.client.abort_reason:
        return
    if any(s.node.operation.needs_login for s in searches):
        others = [s for s in searches if s.node.operation.needs_login and s not in refused]
        wrong = not others
    else:
        wrong = len(refused) > max(len(dispatcher.known.reached), len(searches) / 2)
    if wrong:
        raise LoginError(
            f"The API refused the credentials: {refused[0].node.endpoint} answered 401, and so did "
            "the other operations that need a login.",
            "Check the token, key or password, and whether it has expired.",
        )
