"""The phase before any load or fuzzing: reach what can be reached, with the LLM's help if any."""

import contextlib
import time
from collections.abc import Sequence

from ..core.case import Tier
from ..core.errors import LoginError
from ..core.progress import Progress
from ..fuzzer.graph import Node
from .reach.draft import UnsentError
from .reach.singletons import shows_a_setting, survey
from .scope import with_helpers
from .session import Session
from .synthesis import propose, repair

_LLM_REPAIRS = 2
_CENSUS_SHARE, _CENSUS_SECONDS = 0.2, 15.0  # of set-up, for reading what is there already


async def set_up(
    session: Session, nodes: Sequence[Node], tiers: Sequence[Tier], seconds: float
) -> None:
    """`seconds` bounds all of it. Retries get less when the first round was quick."""
    began, explorer = time.monotonic(), session.explorer

    def left() -> float:
        return seconds - (time.monotonic() - began)

    agent, watch = session.agent, session.watch
    needed = with_helpers(session.graph, list(nodes), session.scope.allowed)
    writes = any(node.writes for node in needed)

    async def look_at(node: Node) -> None:
        read = await survey(agent, node) if node.writes else None
        if writes and shows_a_setting(node):
            read = agent.working.get(node.endpoint)
        if read:
            await watch.add_setting(read)

    await session.within(left(), lambda: explorer.first_reads(needed))
    await session.within(left(), lambda: agent.each(needed, look_at))
    sample = min(left() * _CENSUS_SHARE, _CENSUS_SECONDS)
    await session.within(sample, lambda: watch.take_census(needed, thorough=writes))
    await session.within(left(), lambda: explorer.first_round(needed))
    _check_login(session)
    retries = min(left(), 5 + 2 * (time.monotonic() - began), seconds / 4)
    await session.within(retries, explorer.later_rounds)
    if session.llm:
        session.watcher.progress(Progress("set-up", None, "asking the LLM"))
        await session.within(left(), lambda: _ask_llm(session, nodes, tiers, min(left(), 120)))


async def _ask_llm(
    session: Session, nodes: Sequence[Node], tiers: Sequence[Tier], seconds: float
) -> None:
    agent, llm, began = session.agent, session.llm, time.monotonic()
    assert llm is not None and llm.redactor is session.redactor
    for node in nodes if session.options.diagnostics else ():
        search = session.explorer.searches.get(node.endpoint)
        refused = search.best if search else None
        for _ in range(_LLM_REPAIRS):
            if (
                not refused
                or node.endpoint in agent.working
                or time.monotonic() - began > seconds / 2
            ):
                break
            inputs = await repair(
                llm, agent.drafter.cases(node), refused.binding.inputs, refused.exchange
            )
            if inputs is None:
                break
            with contextlib.suppress(UnsentError):
                refused = await agent.attempt(agent.drafter.repaired(refused.settled(), inputs))
                if refused.succeeded:
                    await session.explorer.settler.settle(refused)
                    await session.explorer.retry(6)
    cases = [agent.drafter.cases(node) for node in nodes]
    session.proposals = await propose(llm, cases, tiers, seconds - (time.monotonic() - began))


def _check_login(session: Session) -> None:
    """Credentials that get nothing but 401 where they matter are a refused login."""
    agent, searches = session.agent, session.explorer.searches.values()
    refused = [s for s in searches if s.best and s.best.exchange.status == 401]
    refused = [s for s in refused if s.node.endpoint not in agent.reached]
    if not refused or not session.connection.login.present or session.courier.trouble:
        return
    if any(s.node.operation.needs_login for s in searches):
        others = [s for s in searches if s.node.operation.needs_login and s not in refused]
        wrong = not others
    else:
        wrong = len(refused) > max(len(agent.reached), len(searches) / 2)
    if wrong:
        raise LoginError(
            f"The API refused the credentials: {refused[0].node.endpoint} answered 401, and so did "
            "the other operations that need a login.",
            "Check the token, key or password, and whether it has expired.",
        )
