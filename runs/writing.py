"""The start and the end of any workflow that writes: its agent and ledger, and its clean-up."""

import contextlib
from collections.abc import Iterator

from ..core.options import Options
from ..core.redaction import Redactor
from ..core.urls import public_url
from ..fuzzer.cases import CaseMaker
from ..fuzzer.graph import Graph
from ..reports.text import counted
from .connection import Connection
from .reach.agent import Agent
from .reach.cleanup import Cleanup
from .reach.courier import HaltError
from .reach.journal import Journal, left_behind, new_header
from .reach.ledger import Ledger
from .reach.pins import pinned_secrets
from .reach.serials import Serials
from .scope import Scope


def open_agent(
    graph: Graph, options: Options, connection: Connection, scope: Scope, seed: int
) -> Agent:
    given = connection.login.credentials
    parts = {"header": given.headers, "query": given.query, "cookie": given.cookies}
    fixed = frozenset((at, name.lower()) for at, pairs in parts.items() for name, _ in pairs)
    spec = options.spec and (public_url(options.spec) if "://" in options.spec else options.spec)
    header = new_header(connection.target.origin, public_url(options.url), spec)
    hide = Redactor(pinned_secrets(options)).credentials
    ledger = Ledger(Serials(), Journal(header, options.journal_folder), hide)
    maker = CaseMaker(graph.api, seed, fixed)
    return Agent(graph, options, maker, connection.courier, ledger, scope.allowed, scope.skipped)


async def clean_up(agent: Agent) -> list[str]:
    """Returns what is left. The journal stays only if `rubric cleanup` could do more."""
    agent.courier.begin_cleanup()
    lanes = 1 if agent.turns.one_by_one else agent.lanes
    cleanup, left = Cleanup(agent.ledger, agent.courier, lanes), []
    try:
        await agent.creates.finish()
        await cleanup.run()
        for endpoint, request in agent.restores.items():
            restored = not any(sent == endpoint for sent, _ in agent.accepted_writes)
            with contextlib.suppress(HaltError):
                restored = restored or (await agent.courier.send(request, endpoint)).ok
            if not restored:
                left.append(f"the value that {endpoint} overwrote: it could not be put back")
    finally:
        agent.ledger.journal.close(remove=not cleanup.worth_retrying)
    return [*left, *cleanup.leftovers()]


def journal_warnings(agent: Agent) -> Iterator[str]:
    journal = agent.ledger.journal
    if journal.problem:
        yield f"`rubric cleanup` cannot rely on this run's journal, because {journal.problem}."
    elif journal.path and journal.path.exists():
        yield f"Rows may be left: `rubric cleanup` tries again, from {journal.path}."


def left_behind_notice(options: Options, origin: str) -> Iterator[str]:
    if options.journal_folder and (found := left_behind(options.journal_folder, origin)):
        yield (
            f"{counted(len(found), 'earlier run')} may have left rows at {origin}. "
            "`rubric cleanup` deletes them."
        )
