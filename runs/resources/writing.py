"""The start and the end of any workflow that writes: its dispatcher, ledger and clean-up."""

import contextlib
from collections.abc import Iterator

from ...core.options import Options
from ...core.redaction import Redactor
from ...core.text import counted
from ...core.urls import public_url
from ...fuzzer.cases import CaseMaker
from ...fuzzer.graph import Graph
from ...target.client import HaltError
from ...target.connection import Connection
from ..ledger.cleanup import Cleanup
from ..ledger.journal import Journal, left_behind, new_header
from ..ledger.ledger import Ledger
from ..ledger.serials import Serials
from .dispatcher import Dispatcher
from .pins import pinned_secrets
from .scope import Scope


def open_dispatcher(
    graph: Graph, options: Options, connection: Connection, scope: Scope, seed: int
) -> Dispatcher:
    given = connection.login.credentials
    parts = {"header": given.headers, "query": given.query, "cookie": given.cookies}
    fixed = frozenset((at, name.lower()) for at, pairs in parts.items() for name, _ in pairs)
    spec = options.spec and (public_url(options.spec) if "://" in options.spec else options.spec)
    header = new_header(
        connection.target.origin, public_url(options.url), spec, connection.target.addresses
    )
    hide = Redactor(pinned_secrets(options)).credentials
    ledger = Ledger(Serials(), Journal(header, options.journal_folder), hide)
    maker = CaseMaker(graph.api, seed, fixed, options.recorded)
    return Dispatcher(graph, options, maker, connection.client, ledger, scope)


async def clean_up(dispatcher: Dispatcher) -> list[str]:
    """Returns what is left. The journal stays only if `rubric cleanup` could do more."""
    dispatcher.client.begin_cleanup()
    parallel = 1 if dispatcher.write_gate.one_by_one else dispatcher.parallel
    cleanup, left = Cleanup(dispatcher.ledger, dispatcher.client, parallel), []
    try:
        await dispatcher.creates.finish()
        await cleanup.run()
        for endpoint, request in dispatcher.restores.items():
            restored = not any(sent == endpoint for sent, _ in dispatcher.accepted_writes)
            with contextlib.suppress(HaltError):
                restored = restored or (await dispatcher.client.send(request, endpoint)).ok
            if not restored:
                left.append(f"the value that {endpoint} overwrote: it could not be put back")
    finally:
        dispatcher.ledger.journal.close(remove=not cleanup.worth_retrying)
    return [*left, *cleanup.leftovers()]


def redactor_of(connection: Connection, options: Options) -> Redactor:
    """Hides the pinned secrets, the login's, and those that answers have shown so far."""
    redactor = Redactor([*pinned_secrets(options), *connection.secrets])
    redactor.learned = connection.client.learned
    return redactor


def journal_warnings(dispatcher: Dispatcher) -> Iterator[str]:
    journal = dispatcher.ledger.journal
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
