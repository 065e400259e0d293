"""A versioned SQLite file.

- All work is in transactions: a kill leaves all of a change or none, and writers take turns.
- The file's application id and version are checked before anything is written to it.
- Reading never creates or changes the file. The first write brings an older one up to date.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from pydantic import ValidationError

from ..core.errors import StoreError
from .files import STATE_FOLDER, state_dir

_WAIT_SECONDS = 30
_UNUSABLE = ("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_PERM")


@dataclass(frozen=True)
class Database:
    path: Path
    application_id: int
    version: int
    tables: tuple[str, ...]  # the statements that set up version 1
    noun: str  # what messages call it: "history"
    migrations: tuple[tuple[str, ...], ...] = ()  # those that lead to version 2, 3 and so on

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """A checked connection, committed at the end. A missing file reads as an empty one."""
        try:
            if write and self.path.parent.name == STATE_FOLDER:
                state_dir(self.path.parent.parent)
            with closing(_connect(self.path if write or self.path.exists() else ":memory:")) as db:
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                found = self._version_of(db)
                if write or found == self.version:
                    yield self._brought_up(db, found)
                    db.execute("COMMIT")
                    return
                with closing(_connect(":memory:")) as copy:
                    db.backup(copy)
                    yield self._brought_up(copy, found)
        except (sqlite3.Error, OSError, UnicodeDecodeError, ValidationError) as error:
            raise self._explain(error) from error

    def _version_of(self, db: sqlite3.Connection) -> int:
        """0 for a new file."""
        (application,) = db.execute("PRAGMA application_id").fetchone()
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if application != self.application_id:
            if version or db.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise StoreError(
                    f"{self.path} is not Rubric's {self.noun}.", "Move it out of the way."
                )
            return 0
        if version > self.version:
            raise StoreError.too_new(self.path, version, self.version, "schema")
        return max(1, int(version))

    def _brought_up(self, db: sqlite3.Connection, found: int) -> sqlite3.Connection:
        if found < self.version:
            for statement in chain(*(self.tables, *self.migrations)[found:]):
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {self.application_id}")
            db.execute(f"PRAGMA user_version = {self.version}")
        return db

    def _explain(self, error: Exception) -> StoreError:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_BUSY"):
            return StoreError(
                f"{self.path} is locked by another program.", "Close it and try again."
            )
        if isinstance(error, OSError) or code.startswith(_UNUSABLE):
            return StoreError(
                f"Cannot use {self.path}: {error}.",
                "Check its permissions and the free disk space.",
            )
        reason = "a value has the wrong type" if isinstance(error, ValidationError) else error
        return StoreError(
            f"{self.path} is damaged: {reason}.",
            f"Restore it, or move it out of the way and Rubric starts a new {self.noun}.",
        )


def _connect(path: str | Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)
