"""The one record of what a run has created and not yet deleted.

Invariants:
- Every change is a line in the journal before the request that it concerns is sent or, for a new
  row, as soon as the row is proved. Reading the lines in order gives the same ledger again.
- The run's marks come first, and a table comes before its first row. So rows that the journal
  missed can be found in the table's list.
- Rows of a timed phase go to the journal alone, and are read back only if some were left.
- No credential of the user's is written. A row whose key is one is known in memory, and later by
  its mark.
"""

import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Any

from pydantic import BaseModel, ValidationError

from ...core.capture import is_key
from ...core.ledger import Entry, Table, Throwaway
from ...core.operation import Json
from ...core.recipe import StoredTemplate
from ...core.text import cut
from .journal import Journal
from .serials import Serials, unguessable

_LONGEST_KEY = 100
_CHANGING = ("PUT", "PATCH", "DELETE")  # a search may be a POST
_CHECKED_DELETES = 3  # of each table, to see that a DELETE really deletes


class _PoolChanges(BaseModel, strict=True):
    made: list[dict[str, str | int]]
    gone: list[dict[str, str | int]]


class _Line(BaseModel, extra="forbid"):
    """One line of the journal, after the first. It holds one of these."""

    marks: tuple[int, int] | None = None  # the first serial, and how many follow it
    table: Table | None = None
    created: Entry | None = None
    deleted: str | None = None
    throwaway: Throwaway | None = None
    signing_up: str | None = None  # the sign-up that is under way; empty once it has ended
    wrote: list[str] = []  # digests of unmarked values that the run stored
    pools: dict[str, _PoolChanges] = {}  # from the timed phase
    pools_closed: bool = False  # their rows are gone, or stand above as entries


class Ledger:
    def __init__(
        self, serials: Serials, journal: Journal, hide: Callable[[str], str] = lambda text: text
    ) -> None:
        self.serials = serials
        self.journal = journal
        self.tables: dict[str, Table] = {}
        self.entries: dict[str, Entry] = {}  # by id, oldest first
        self.written: set[str] = set()
        self.signing_up = ""
        self.throwaways: list[Throwaway] = []
        # These are not in the journal, since `rubric cleanup` searches every table anyway.
        self.unknown: Counter[tuple[str, str]] = Counter()  # unproved creates, by table and reason
        self.doubtful: set[str] = set()  # tables with a create that may have failed halfway
        self.deleted_last: dict[str, deque[Entry]] = defaultdict(
            lambda: deque(maxlen=_CHECKED_DELETES)
        )
        self._hide = hide
        self._marks_written = False
        serials.on_growth = self._write_marks

    @classmethod
    def read(cls, journal: Journal) -> "Ledger":
        """The ledger that an earlier run left. Raises StoreError if the journal is damaged."""
        ledger = cls(Serials(span=0), journal)
        ledger._marks_written = True
        for number, line in journal.lines():
            ledger._apply(_parsed(journal, number, line), number)
        return ledger

    def add_table(self, table: Table) -> None:
        if self.tables.get(table.name) != table:
            self.tables[table.name] = table
            self._write(table=self._dump(table))

    def created(self, entry: Entry) -> None:
        if self.entries.get(entry.id) != entry:
            self.entries[entry.id] = entry
            if not self.tables[entry.table].secret_keys:
                self._write(created=self._dump(entry))

    def deleted(self, entry: Entry, *, check: bool = True) -> None:
        """`check` says that a DELETE was the cause, which clean-up may want to confirm."""
        if self.entries.pop(entry.id, None):
            if check:
                self.deleted_last[entry.table].append(entry)
            if not self.tables[entry.table].secret_keys:
                self._write(deleted=entry.id)

    def note_sign_up(self, endpoint: str) -> None:
        """No list may show an account, so one that a kill leaves must at least be named."""
        self.signing_up = endpoint
        self._write(signing_up=endpoint)

    def signs_up(self, throwaway: Throwaway) -> None:
        self.throwaways.append(throwaway)
        self._write(throwaway=throwaway.model_dump())

    def wrote(self, digests: Iterable[str]) -> None:
        if new := set(digests) - self.written:
            self.written |= new
            self._write(wrote=sorted(new))

    def pooled(self, changes: bytes) -> None:
        self.journal.append(b'{"pools":%b}' % changes)

    def close_pools(self, *, rows_left: bool) -> None:
        """After a timed phase. What its shards did not delete becomes entries."""
        for name, row in self._pooled_rows() if rows_left else ():
            key = list(row.values())[-1] if row else ""
            far = any(unguessable(self.serials, value) for value in list(row.values())[-1:])
            self.created(self.tables[name].entry(shown_key(key), row, unguessable=far))
        self._write(pools_closed=True)

    def _pooled_rows(self) -> list[tuple[str, dict[str, Json]]]:
        # Counted, because shards report in any order, and a server may hand a key out again.
        counts: Counter[tuple[str, tuple[tuple[str, Json], ...]]] = Counter()
        for _, line in self.journal.lines():
            try:
                record = json.loads(line)
            except ValueError:  # a full disk cut it short, which the journal's `problem` says
                continue
            if record.get("pools_closed"):
                counts.clear()
            for name, changes in record.get("pools", {}).items():
                counts.update((name, tuple(row.items())) for row in changes["made"])
                counts.subtract((name, tuple(row.items())) for row in changes["gone"])
                for row in changes["gone"]:
                    if not counts[name, tuple(row.items())]:
                        del counts[name, tuple(row.items())]
        return [(name, dict(row)) for (name, row), count in counts.items() if count > 0]

    def _apply(self, line: _Line, number: int) -> None:
        if line.marks:
            self.serials.base, self.serials.span = line.marks
        if line.table:
            self.tables[line.table.name] = line.table
        named = [*line.pools, *([line.created.table] if line.created else [])]
        if line.table and line.table.task_result:
            named.append(line.table.task_result.table)
        if any(name not in self.tables for name in named):
            raise self.journal.damaged(number, "it names a table that no line above describes")
        for name, changes in line.pools.items():
            slots = self.tables[name].slots
            if not all(is_key(row.get(slot)) for row in changes.made for slot in slots):
                raise self.journal.damaged(number, "a row lacks its key")
        for record in filter(None, [line.table, line.created]):
            if flaw := _flaw(record):
                raise self.journal.damaged(number, flaw)
        self._take(line)

    def _take(self, line: _Line) -> None:
        if line.created:
            self.entries[line.created.id] = line.created
        if line.deleted:
            self.entries.pop(line.deleted, None)
        if line.signing_up is not None:
            self.signing_up = line.signing_up
        if line.throwaway:
            self.throwaways.append(line.throwaway)
        self.written.update(line.wrote)

    def _write_marks(self) -> None:
        if self._marks_written:
            self._write(marks=[self.serials.base, self.serials.span])

    def _write(self, **line: Json) -> None:
        if not self._marks_written:  # not before, so that a run that only reads leaves no file
            self._marks_written = True
            self._write_marks()
        self.journal.append(json.dumps(line, separators=(",", ":")).encode())

    def _dump(self, record: Table | Entry) -> dict[str, Any]:
        record = record.model_copy(deep=True)
        for request in _requests(record):
            for pieces in (request.target, request.body or [], *request.headers.values()):
                pieces[:] = [self._hide(p) if isinstance(p, str) else p for p in pieces]
        return record.model_dump(exclude_defaults=True)


def _requests(record: Table | Entry) -> list[StoredTemplate]:
    return [*record.deletes, *record.unlocks, *_reads(record)]


def _reads(record: Table | Entry) -> list[StoredTemplate]:
    listing = record.listing if isinstance(record, Table) else None
    return list(filter(None, [record.read, listing.request if listing else None]))


def _flaw(record: Table | Entry) -> str:
    """What is wrong with a record's requests, if no run can have written them."""
    for request in _requests(record):
        start = request.target[0] if request.target else ""
        if not isinstance(start, str) or not start.startswith("/"):
            return "a request has no path"
        if not re.fullmatch("[A-Z-]+", request.method):
            return f"{cut(request.method, 20)!a} is no HTTP method"
    if any(request.method in _CHANGING for request in _reads(record)):
        return "a read has the method of a write"
    if isinstance(record, Entry):
        unfilled = any(request.slots for request in _requests(record))
    elif record.listing:
        unfilled = bool(record.listing.request.slots or record.slots - record.keys.keys())
    else:
        unfilled = False
    return "a request lacks its key" if unfilled else ""


def _parsed(journal: Journal, number: int, line: bytes) -> _Line:
    try:
        return _Line.model_validate(json.loads(line))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise journal.damaged(number, f"{where}: {first['msg']}".lstrip(": ")) from None
    except (ValueError, RecursionError):
        raise journal.damaged(number, "it is not JSON") from None


def shown_key(key: Json) -> str:
    text = cut(str(key), _LONGEST_KEY)
    return text if text.isprintable() and " " not in text else ascii(text)
