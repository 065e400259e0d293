"""`rubric cleanup`: deletes what earlier runs left, going by their journals."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..core.errors import UsageError
from ..core.ledger import Entry, loaded
from ..core.operation import Api
from ..core.options import Options
from ..core.progress import Progress, Stop, Watcher
from ..core.redaction import MASK
from ..core.target import Target
from ..core.text import plain
from ..target.connection import Connection, connect
from ..target.discover.address import parse_address
from ..target.discover.find import earlier_document
from ..target.identity import Identity
from ..target.login.users import log_in_with
from ..target.waiting import wait_for_server
from .ledger.cleanup import Cleanup
from .ledger.journal import Journal, journals_in
from .ledger.ledger import Ledger
from .resources.writing import redactor_of

_MOST_PARALLEL = 8
_LOGIN = re.compile(r"^(\w+://)?[^/?#]*@")


@dataclass
class Found:
    """The journals of a folder."""

    ended: list[Ledger] = field(default_factory=list)  # newest first
    running: list[Path] = field(default_factory=list)

    @property
    def origins(self) -> list[str]:
        return sorted({ledger.journal.header.origin for ledger in self.ended})

    def at(self, origin: str) -> list[Ledger]:
        return [ledger for ledger in self.ended if ledger.journal.header.origin == origin]


@dataclass(frozen=True)
class Cleaned:
    """What came of one journal, fit to show. In a dry run, what would."""

    path: Path
    started_at: str
    deleted: Counter[str]  # how many rows, by the create that made them
    requests: list[str]  # the DELETE of each
    left: list[str]
    done: bool  # another try could do no more


@dataclass(frozen=True)
class Result:
    journals: list[Cleaned]
    abort_reason: str  # why nothing more could be sent


@contextlib.contextmanager
def open_journals(folder: str, *, dry_run: bool) -> Iterator[Found]:
    """Reads them all and holds their locks. Raises StoreError if one is damaged or too new."""
    found = Found()
    with contextlib.ExitStack() as stack:
        # A key that two runs wrote down can only still be the later one's.
        for path in reversed(journals_in(folder)):
            if journal := Journal.open(path, copy=dry_run):
                stack.callback(journal.close, remove=False)
                found.ended.append(Ledger.read(journal))
            elif path.exists():
                found.running.append(path)
        yield found


def choose_url(found: Found, given: Sequence[str]) -> str:
    """Where to clean: the one of the `given` URLs that has journals, or else the journals' own.

    The user's credentials go there, so it is never a guess between two.
    """
    meant = {_origin(url): url for url in given}
    if not given:
        meant = {ledger.journal.header.origin: ledger.journal.header.url for ledger in found.ended}
    urls = [url for origin, url in meant.items() if origin in found.origins]
    if len(urls) == 1:
        return urls[0]
    origins = ", ".join(found.origins)
    hint = f"Name the one to clean, as in `rubric cleanup {found.origins[0]}`. Nothing was deleted."
    if urls:
        raise UsageError(f"Earlier runs left journals for several origins: {origins}.", hint)
    raise UsageError(f"No journal is for {' or '.join(meant)}. They are for {origins}.", hint)


def _origin(url: str) -> str:
    return parse_address(_LOGIN.sub(r"\1", url.strip())).origin


async def clean(
    found: Found, options: Options, watcher: Watcher, stop: Stop, *, dry_run: bool
) -> Result:
    """Works through the journals of the URL's origin, and removes each that is done with."""
    address = parse_address(options.url)
    ledgers, cleaned = _at_same_server(found, Target(address.origin, options.transport)), []
    header = ledgers[0].journal.header
    url = options.url if address.path.strip("/") or address.query else header.url
    # The settings of a run may ask for a reset, or choose among operations. Neither applies here.
    options = replace(
        options, url=url, reset_target=False, include=(), exclude=(), tags=(), exclude_tags=()
    )
    await wait_for_server(options, watcher, stop)
    api = await earlier_document(options, header.spec)
    async with connect(options, api, address.origin, watcher, stop) as connection:
        for index, ledger in enumerate(ledgers):
            watcher.progress(Progress("clean-up", index / len(ledgers)))
            await _log_in_throwaways(ledger, connection, options, api)
            cleaned.append(await _clean_one(ledger, connection, options, dry_run=dry_run))
    abort_reason = redactor_of(connection, options).prose(connection.client.abort_reason)
    return Result(cleaned, abort_reason)


def _at_same_server(found: Found, target: Target) -> list[Ledger]:
    """With another --resolve, one name is another server, which has other rows at those keys."""
    ledgers = found.at(target.origin)
    same = [it for it in ledgers if {*it.journal.header.addresses} == {*target.addresses}]
    if same:
        return same
    used = ",".join(ledgers[0].journal.header.addresses)
    raise UsageError(
        f"The run reached {target.origin} at {plain(used) or 'the address that its name has'}.",
        f"Give --resolve {target.host}:{target.port}:{plain(used)}. Nothing was deleted."
        if used
        else "Leave --resolve out. Nothing was deleted.",
    )


async def _log_in_throwaways(
    ledger: Ledger, connection: Connection, options: Options, api: Api
) -> None:
    users, origin = connection.client.users, connection.target.origin
    users[:] = [user for user in users if not user.is_throwaway]  # those of another journal
    for account in ledger.throwaways:
        if login := await log_in_with(options, api, origin, account.username, account.password):
            users.append(Identity(login, account.name))


async def _clean_one(
    ledger: Ledger, connection: Connection, options: Options, *, dry_run: bool
) -> Cleaned:
    journal = ledger.journal
    journal.mend()
    ledger.close_pools(rows_left=True)
    cleanup = Cleanup(
        ledger,
        connection.client,
        min(options.load.concurrency, _MOST_PARALLEL),
        earlier=True,
        trusting=options.allow_destructive,
        dry_run=dry_run,
    )
    await cleanup.run()
    done = not cleanup.worth_retrying
    journal.close(remove=done)

    redactor = redactor_of(connection, options)
    for entry in ledger.entries.values():
        if ledger.tables[entry.table].secret_keys:
            redactor.add(entry.key)
    assert journal.path
    return Cleaned(
        path=journal.path,
        started_at=journal.header.started_at,
        deleted=Counter(ledger.tables[entry.table].endpoint for entry in cleanup.deleted),
        requests=[redactor.prose(_shown_delete(ledger, entry)) for entry in cleanup.deleted],
        left=[redactor.prose(line) for line in cleanup.leftovers()],
        done=done,
    )


def _shown_delete(ledger: Ledger, entry: Entry) -> str:
    request = loaded(entry.deletes[0])
    if ledger.tables[entry.table].secret_keys:
        return f"{request.method} {MASK}"
    return f"{request.method} {request.target}"
