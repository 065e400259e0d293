"""The audit log of changes. Each is written in the transaction that makes it."""

from dataclasses import dataclass
from sqlite3 import Connection

from ..storage.database import Database
from .access import Key
from .store import stamp

OPERATOR = "(operator)"  # whoever runs commands in the server's folder; no member has such a name


@dataclass(frozen=True)
class Change:
    id: int
    at: str
    org: str | None
    actor: str
    key_id: str | None
    action: str
    subject: str
    detail: str


def record(
    db: Connection, by: Key | None, org: str | None, action: str, subject: str, detail: str = ""
) -> None:
    actor = (by.member, by.id) if by else (OPERATOR, None)
    row = (stamp(), org, *actor, action, subject, detail)
    db.execute("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)


def changes_in(
    store: Database, org: str | None, limit: int, before: int | None = None, *, every: bool = False
) -> list[Change]:
    """The newest first. With no `org`, those of the server's own keys, unless `every`."""
    query = """SELECT * FROM changes WHERE (? OR org IS ?) AND id < coalesce(?, id + 1)
        ORDER BY id DESC LIMIT ?"""
    with store.transaction() as db:
        return [Change(*row) for row in db.execute(query, (every, org, before, limit))]
