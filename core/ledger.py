"""What the ledger records about the rows that a run creates. All of it is stored in the journal.

A record holds whole requests, so clean-up needs neither the document nor the graph. A released
field keeps its name and meaning, and a new one needs a default.
"""

import hashlib
from collections.abc import Mapping

from pydantic import BaseModel

from .capture import Source
from .case import Spot
from .exchange import Request
from .operation import Json
from .recipe import StoredTemplate
from .template import Template


class Paging(BaseModel):
    """The query parameters by which a list is paged. An empty name is one that it lacks."""

    size: str = ""
    largest: int = 100
    page: str = ""
    offset: str = ""
    cursor: str = ""


class Listing(BaseModel):
    """How to read a list."""

    endpoint: str
    request: StoredTemplate
    noun: tuple[str, ...]
    paging: Paging = Paging()
    filtered: bool = False  # it must be given a filter, so it may hide rows
    inside: bool = False  # it reads a parent, in which only a list named like the rows counts


class KeyRule(BaseModel):
    """Which field of a listed row fills a slot."""

    parameter: str
    numeric: bool = False
    proved: str = ""  # the field that a read showed to be right, once one has
    pattern: str = ""  # of a name that spans segments


class Token(BaseModel):
    """An edit token: where a row's read shows it, and where a write sends it back."""

    spot: Spot
    source: Source


class TaskResult(BaseModel):
    """For a table of tasks: where a finished one shows the key of the row that it made."""

    table: str
    source: Source


class Throwaway(BaseModel):
    """An account that the run has made, so that `rubric cleanup` can log in to it."""

    name: str
    username: str
    seed: str

    @property
    def password(self) -> str:
        """With each sort of character that a policy may ask for."""
        return f"Rb7!{hashlib.sha256(self.seed.encode()).hexdigest()[:14]}"


class Entry(BaseModel):
    """One row of the run's own."""

    table: str
    key: str  # as people are shown it
    user: str = ""  # whose it is, if not the main user's
    deletes: list[StoredTemplate] = []  # any one of them will do
    read: StoredTemplate | None = None
    unlocks: list[StoredTemplate] = []  # actions that lead to a state in which it can be deleted
    parent: str = ""  # the id of the entry that it stands under, and goes with
    unguessable: bool = False  # no other row can ever have this key
    tentative: bool = False  # a write may have put a row at this key, or may not
    account: bool = False  # of a throwaway user, so it goes after all else

    @property
    def id(self) -> str:
        named = self.deletes[0] if self.deletes else self.read
        if named is None:
            return f"{self.table} {self.key}"
        path = "".join(map(str, named.target)).partition("?")[0]
        return f"{path} {self.user}" if self.user else path


class Table(BaseModel):
    """The rows that one create makes under one parent. It is recorded before the first is made."""

    name: str
    endpoint: str  # the create
    user: str = ""  # who sends it, if not the main user
    noun: tuple[str, ...]
    depth: int = 0  # deeper rows are deleted first
    parent: str = ""
    deletes: list[StoredTemplate] = []
    no_delete: str = ""  # why there is none
    read: StoredTemplate | None = None
    unlocks: list[StoredTemplate] = []
    tokens: list[Token] = []  # that its DELETE and those actions take
    task_result: TaskResult | None = None
    listing: Listing | None = None
    keys: dict[str, KeyRule] = {}  # by slot
    marked: list[str] = []  # the fields in which a row shows the run's mark
    witnesses: list[str] = []  # the fields in which it shows what was sent, marked or not
    before: list[str] = []  # digests of the keys that were listed before the run
    # Its create is not known to make new rows, and not all old ones were listed. So a row that
    # holds the mark may be an old one that was overwritten.
    untried: bool = False
    secret_keys: bool = False  # the keys are credentials, and stay off the disk

    @property
    def slots(self) -> set[str]:
        requests = filter(None, [*self.deletes, *self.unlocks, self.read])
        return {slot for request in requests for slot in request.slots}

    def entry(self, key: str, slots: Mapping[str, Json], *, unguessable: bool) -> Entry:
        return Entry(
            table=self.name,
            key=key,
            user=self.user,
            deletes=[stored(delete.load().fill(slots)) for delete in self.deletes],
            read=stored(self.read.load().fill(slots)) if self.read else None,
            unlocks=[stored(unlock.load().fill(slots)) for unlock in self.unlocks],
            parent=self.parent,
            unguessable=unguessable,
        )


def stored(request: Request) -> StoredTemplate:
    headers = tuple((name, (value.encode("latin-1"),)) for name, value in request.headers)
    body = None if request.body is None else (request.body,)
    return StoredTemplate.of(
        Template(request.method, (request.target.encode("latin-1"),), headers, body)
    )


def loaded(request: StoredTemplate) -> Request:
    return request.load().fill({})
